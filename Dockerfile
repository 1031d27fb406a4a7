# The serving install, with the bots. deploy/compose.yaml runs it; see docs/install.md.
FROM python:3.13-slim
ENV PLATO2_PADDLE=none VIRTUAL_ENV=/opt/plato2
WORKDIR /source
COPY . .
# .ci/serving runs this line too.
RUN python -m venv "$VIRTUAL_ENV" && "$VIRTUAL_ENV/bin/pip" install --no-cache-dir -c constraints-serve.txt ".[discord,qq,telegram]"
RUN useradd --create-home --home-dir /data --uid 1000 plato2
USER plato2
WORKDIR /data
ENV PATH=/opt/plato2/bin:$PATH
# Its home holds the library, the uploads and the models.
VOLUME /data
ENTRYPOINT ["plato2"]
CMD ["serve", "/stickers", "--host", "0.0.0.0"]
