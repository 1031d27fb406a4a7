# A server with its page, and a Telegram bot beside it. docs/install.md says which variables to set.
name: plato2

services:
  server:
    build: ..
    command: [serve, /stickers, --host, 0.0.0.0, --allow-host, server]
    environment:
      PLATO2_TOKEN: ${PLATO2_TOKEN:?choose a password for the page}
      PLATO2_BOT_TOKEN: ${PLATO2_BOT_TOKEN:?choose another, for the bots}
      HF_ENDPOINT:
    ports: ["127.0.0.1:8000:8000"]
    volumes:
      - ${STICKERS:?give the absolute path of the stickers' folder}:/stickers:ro
      - data:/data
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/health')"]
      interval: 10s
      start_period: 2h  # the first start downloads the models and reads every sticker
    mem_limit: 1500m
    restart: unless-stopped

  telegram:
    build: ..
    profiles: [telegram]
    command: [bot, telegram, --url, "http://server:8000"]
    environment:
      PLATO2_BOT_TOKEN:
      PLATO2_LEARN:
      TELEGRAM_TOKEN:
    depends_on:
      server: {condition: service_healthy}
    restart: unless-stopped

volumes:
  data:
