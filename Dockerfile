FROM python:3.11-slim

ENV SLIPMARK_HOME=/data \
    SLIPMARK_HOST=0.0.0.0 \
    HF_HOME=/opt/slipmark/models \
    PATH=/opt/slipmark/bin:$PATH

RUN apt-get update \
    && apt-get install --yes --no-install-recommends \
        git openssh-client fonts-noto-core fonts-noto-cjk fonts-noto-color-emoji \
    && rm -rf /var/lib/apt/lists/*

COPY . /src
RUN python -m venv /opt/slipmark \
    && pip install --no-cache-dir --constraint /src/constraints.txt /src \
    && python -I -c "from slipmark.engines.language.embedding import load_embedder; load_embedder()" \
    && chmod -R a+rX /opt/slipmark/models \
    && rm -rf /src

RUN useradd --uid 10001 --create-home slipmark \
    && install -d -o slipmark -g slipmark -m 0700 /data

USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=30s --timeout=5s --start-period=30s \
    CMD ["python", "-I", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ.get('SLIPMARK_PORT', 8787))); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["slipmark"]
CMD ["serve"]
