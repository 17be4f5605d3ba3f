FROM python:3.11-slim AS deps
RUN pip install six==1.17.0

FROM python:3.11-slim
COPY --from=deps /usr/local/lib/python3.11/site-packages /usr/local/lib/python3.11/site-packages
RUN mkdir /uploads
VOLUME /uploads
WORKDIR /app
COPY app.py .
EXPOSE 8000
CMD ["sh", "-c", "cd /uploads && exec python /app/app.py"]
