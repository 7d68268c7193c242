# calcspot's DICOM node. docs/node.md says how to build and run it.
FROM python:3.11-slim

COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
RUN pip install --no-cache-dir /source && rm -r /source
RUN useradd --uid 10001 --create-home calcspot && install -d -o calcspot -g calcspot -m 750 /var/lib/calcspot

USER calcspot
ENV CALCSPOT_LISTEN_HOST=0.0.0.0 CALCSPOT_STORAGE_FOLDER=/var/lib/calcspot
VOLUME /var/lib/calcspot
EXPOSE 11112
HEALTHCHECK --interval=60s --timeout=30s --start-period=60s CMD ["calcspot", "node", "--status"]
CMD ["calcspot", "node"]
