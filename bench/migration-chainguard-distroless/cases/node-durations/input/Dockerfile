FROM node:20-slim
WORKDIR /srv
# Dependencies first, so that they are cached.
COPY package.json ./
RUN npm install --omit=dev
COPY . .
EXPOSE 8080
CMD ["npm", "start"]
