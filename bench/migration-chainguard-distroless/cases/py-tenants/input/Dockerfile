FROM python:3.12-slim
WORKDIR /app
COPY . .
EXPOSE 8000
ENTRYPOINT ["sh", "entrypoint.sh"]
CMD ["python", "app.py"]
