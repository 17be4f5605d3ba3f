FROM python:3.12-slim
RUN apt-get update && apt-get install -y libcairo2
WORKDIR /app
COPY . .
EXPOSE 8000
CMD ["python", "app.py"]
