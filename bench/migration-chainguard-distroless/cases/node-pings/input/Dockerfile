FROM gcr.io/distroless/nodejs22-debian13:nonroot
COPY server.js /app/
EXPOSE 8080
CMD ["/app/server.js"]
