services:
  slipmark:
    build: .
    env_file: .env
    restart: unless-stopped
    ports:
      # Loopback only: put a proxy with TLS in front for other machines.
      - 127.0.0.1:8787:8787
    volumes:
      - data:/data
volumes:
  data:
