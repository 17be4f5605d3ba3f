FROM python:3.12-alpine AS wheels
RUN apk add --no-cache gcc musl-dev \
    # Only the pinned set.
    && pip install --user tomli==2.0.2

FROM python:3.12-alpine
COPY --from=wheels /root/.local /root/.local
ENV PATH=/root/.local/bin:$PATH
WORKDIR /code
COPY service service
COPY settings.toml /etc/settings.toml
EXPOSE 8000
HEALTHCHECK CMD wget -q --spider http://127.0.0.1:8000/health
CMD ["python", "-m", "service"]
