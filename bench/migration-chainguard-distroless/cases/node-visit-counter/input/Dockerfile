FROM node:20-slim
RUN apt-get update && apt-get install -y curl tini && rm -rf /var/lib/apt/lists/*
RUN groupadd counter && useradd -g counter counter && mkdir -p /var/lib/counter && chown counter /var/lib/counter
WORKDIR /app
COPY --chown=counter:counter server.js .
ENV PORT=8080
USER counter
EXPOSE 8080
HEALTHCHECK --interval=30s --timeout=3s \
  CMD curl -fsS http://localhost:$PORT/healthz || exit 1
ENTRYPOINT ["/usr/bin/tini", "--"]
CMD ["node", "server.js"]
