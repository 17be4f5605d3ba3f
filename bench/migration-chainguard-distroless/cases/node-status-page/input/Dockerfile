FROM node:18-slim
COPY . .
EXPOSE 8080
CMD ["index.js"]
