FROM python:3.11-slim AS builder
RUN python3.11 -m venv /venv
COPY requirements.txt /tmp/
RUN /venv/bin/pip install -r /tmp/requirements.txt

FROM python:3.11-slim
COPY --from=builder /venv /venv
ENV PATH="/venv/bin:$PATH"
WORKDIR /app
COPY app.py .
EXPOSE 8000
ENTRYPOINT ["python", "app.py"]
