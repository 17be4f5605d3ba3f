"""What is known of system packages, and of the libraries that need one."""

import re

from codegenie.gather.probes.runtime.images import reference

INSTALLERS = {"apt-get", "apt", "apk", "yum", "dnf", "microdnf", "dpkg", "dpkg-reconfigure"}
ACCOUNTS = {"useradd", "groupadd", "adduser", "addgroup", "usermod", "groupmod", "deluser", "userdel", "chown", "chgrp"}

COMPILERS = re.compile(
    r"build-(?:essential|base)|alpine-sdk|gcc(?:-c\+\+)?|g\+\+|c?make|clang|pkg-?conf(?:ig)?|linux-headers"
)
# A build image and a target have these, or the same under another name.
_PROVIDED = re.compile(
    r"ca-certificates|tzdata|libc6-compat|gcompat|libstdc\+\+6?|libgcc|openssl[\d.]*(?:-compat)?|libssl[\d.]*"
    r"|libffi\d*|zlib(?:1g)?|tini|dumb-init|gosu|su-exec|shadow|locales|nodejs|npm|yarn|python[\d.]*"
    r"|(?:python[\d.]*|py3?)-(?:pip|venv|setuptools|wheel)|apt-utils|apt-transport-https|software-properties-common"
    r"|lsb-release|python-is-python3"
)
# Wheels and prebuilt modules bring their own copies. LINKED has the packages that do not.
_HEADERS = re.compile(
    r".*-dev(?:el)?|libpq\d*|postgresql\d*-libs|libmariadb\d*|mariadb-connector-c|libxml2|libxslt[\d.]*|libjpeg.*"
)
# These matter only if the service starts them, which is looked for in its code.
_TOOLS = re.compile(
    r"bash|curl|wget|git|vim|nano|less|jq|procps|netcat.*|openssh(?:-client)?|iputils.*|dnsutils|net-tools|iproute2"
    r"|sudo|dos2unix|htop|(?:postgresql\d*|default-mysql|mysql|mariadb)-client|sqlite3?|coreutils|tar|(?:un)?zip|gzip"
    r"|bzip2|xz(?:-utils)?|gnupg2?|gpg|dirmngr"
)
_BUILD_TOOLS = re.compile(r"gettext|cargo|rustc?|autoconf|automake|libtool|nasm|protobuf-compiler|gfortran|patch|swig")

LINKED = {
    "psycopg2": "libpq; psycopg2-binary brings its own", "psycopg-c": "libpq; psycopg[binary] brings its own",
    "psycopg": "libpq; psycopg[binary] brings its own",
    "mysqlclient": "MySQL's client library", "flask-mysqldb": "MySQL's client library",
    "mariadb": "MariaDB's client library", "opencv-python": "libGL; opencv-python-headless does not",
    "python-magic": "libmagic", "weasyprint": "Pango", "pyodbc": "unixODBC", "python-ldap": "libldap",
    "uwsgi": "libpython and PCRE", "gdal": "GDAL", "cx-oracle": "Oracle's client", "pytesseract": "tesseract",
    "pdf2image": "poppler", "pdfkit": "wkhtmltopdf", "gitpython": "git", "ffmpeg-python": "ffmpeg",
    "supervisor": "other programs", "playwright": "a browser", "pyzbar": "libzbar", "wand": "ImageMagick",
    "cairocffi": "Cairo", "cairosvg": "Cairo", "pyenchant": "Enchant",
}  # fmt: skip
LINKED_BY_NODE = {
    "puppeteer": "a browser", "playwright": "a browser", "fluent-ffmpeg": "ffmpeg", "simple-git": "git",
    "gm": "GraphicsMagick", "pg-native": "libpq", "odbc": "unixODBC", "wkhtmltopdf": "wkhtmltopdf",
}  # fmt: skip
# Bases that give a service more than its runtime.
BASES = {
    "lambda/|aws-lambda": "Lambda's runtime client", "azure-functions": "the Functions host",
    "cuda|rocm|pytorch/|tensorflow/": "libraries for computing", "playwright|puppeteer|selenium": "a browser",
    "conda|mamba|miniforge": "conda's packages",
}  # fmt: skip
# Programs that a service may be started with, and that the target could not run.
SYSTEM_PROGRAMS = {
    "nginx", "httpd", "apache2", "apachectl", "supervisord", "uwsgi", "make", "sleep", "tail", "cron", "crond",
    "java", "ruby", "bundle", "php", "bun", "deno", "conda", "micromamba", "true", "cat", "echo", "runsvdir", "init",
    "wait-for-it", "dockerize", "xvfb-run", "pip", "pip3", "poetry", "pipenv", "uv", "uvx",
}  # fmt: skip
THROUGH_A_SHELL = {
    "concurrently", "npm-run-all", "run-p", "run-s", "nodemon", "nest", "pm2", "pm2-runtime", "pm2-docker", "turbo",
    "nx", "lerna", "honcho",
}  # fmt: skip
HANDLE_SIGTERM = {"gunicorn", "uvicorn", "hypercorn", "daphne", "granian", "celery", "fastapi", "next"}
# Programs that only a Python package installs, often one that the project does not name itself.
PYTHON_PROGRAMS = {
    "gunicorn", "uvicorn", "hypercorn", "daphne", "granian", "celery", "fastapi", "flask", "django-admin", "alembic",
    "waitress-serve", "rq", "rqworker", "streamlit",
}  # fmt: skip
C_LIBRARY = re.compile(r"(?:lib)?(?:c|m|dl|rt|pthread|util)(?:\.so.*)?|.*\.(?:dll|dylib)|msvcrt|\w+32")
# Folders that every program shares, so that none is one service's own.
SHARED_FOLDER = re.compile(
    r"/|/(?:usr(?:/local)?(?:/(?:s?bin|lib|share|etc))?|s?bin|lib|etc|var|opt|home|root|tmp|etc/ssl(?:/certs)?"
    r"|run|var/(?:lib|log|run|cache|tmp)|(?:usr/)?lib/\w+-linux-\w+)"
)
_PUBLIC_IMAGES = re.compile(
    r"(?:.*/)?(?:bitnami\w*|library|curlimages|grafana|prom|prometheus|istio|envoyproxy|hashicorp|confluentinc|elastic\w*"
    r"|fluent|otel|jaegertracing|minio|datadog|daprio|localstack|keycloak|cloud-sql-connectors|cloudsql-docker|mssql)/.*"
    r"|(?:registry\.k8s\.io|k8s\.gcr\.io)/.*"
    r"|(?:.*/)?(?:redis|valkey|postgres(?:ql)?|postgis|mysql|mariadb|mongo(?:db)?|rabbitmq|memcached|nginx(?:-unprivileged)?"
    r"|httpd|haproxy|traefik|caddy|busybox|alpine|ubuntu|debian|node|python|elasticsearch|kibana|kafka|zookeeper|nats"
    r"|cassandra|influxdb|adminer|mailhog|mailpit|etcd|vault|consul|kubectl)"
)


def is_public_image(name: str) -> bool:
    """Whether an image is a well-known one, which the repository does not build."""
    return bool(_PUBLIC_IMAGES.fullmatch(reference(name).image))


def name_of(word: str) -> str:
    return re.split(r"[=~@<>]", word)[0]


def is_spare(name: str) -> bool:
    """Whether a service that starts no program runs without this system package."""
    return any(kind.fullmatch(name) for kind in (COMPILERS, _PROVIDED, _HEADERS, _TOOLS, _BUILD_TOOLS))


def is_for_building(name: str, run: set[str]) -> bool:
    """Whether to install a system package in the build image too. `run` has the programs that the build starts."""
    if name == "ca-certificates":
        return "update-ca-certificates" in run
    if name in ("curl", "wget") and any(re.fullmatch(r"(?:ba|.*\.)?sh", each) for each in run):
        return True  # an install script downloads with it
    if _TOOLS.fullmatch(name):
        return name in run or name == "git"  # package managers start git themselves
    return not any(kind.fullmatch(name) for kind in (COMPILERS, _PROVIDED, _HEADERS))
