ARG NODE_VERSION=22
FROM --platform=$BUILDPLATFORM node:${NODE_VERSION}-slim AS compile
WORKDIR /src
COPY . .
RUN npm run build

FROM node:${NODE_VERSION}-slim AS production
ARG CURRENCY=EUR
ENV CURRENCY=$CURRENCY \
    # The load balancer expects this port.
    PORT=8080
WORKDIR /app
COPY --from=compile /src/dist ./dist
USER node
EXPOSE $PORT
CMD node dist/server.js
