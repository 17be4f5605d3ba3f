FROM python:3.12-slim
ENV PYTHONUNBUFFERED=1
RUN useradd --create-home web
WORKDIR /home/web/app
COPY requirements.txt .
RUN pip install --no-cache-dir -r requirements.txt
COPY --chown=web . .
USER web
EXPOSE 8000
CMD gunicorn --bind 0.0.0.0:8000 slugs:application
