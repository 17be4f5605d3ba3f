FROM node:20-alpine AS modules
RUN apk add --no-cache python3 make g++
WORKDIR /app
COPY package.json ./
COPY addon addon
RUN npm install --install-links

FROM node:20-alpine
WORKDIR /app
COPY --from=modules /app/node_modules node_modules
COPY server.js .
EXPOSE 8080
CMD ["node", "server.js"]
