# From the repository's root: docker build -f docker/Dockerfile -t siftline .
FROM python:3.11-slim-bookworm AS build
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY worker worker
RUN python -m venv --without-pip /opt/siftline \
 && pip --python /opt/siftline/bin/python install --no-cache-dir -c constraints.txt '.[http,msk,registry,s3]' \
 && find /opt/siftline/lib -type d -name tests -prune -exec rm -r {} +

FROM python:3.11-slim-bookworm
# Kernels are cached by processor, so those compiled for the builder's would be compiled again on every other.
# "generic" runs anywhere. Where every node has AVX2, x86-64-v3 is a little faster.
ARG CPU=generic
ENV PATH=/opt/siftline/bin:$PATH \
    NUMBA_CACHE_DIR=/var/cache/siftline \
    NUMBA_CPU_NAME=$CPU \
    NUMBA_CPU_FEATURES="" \
    SIFTLINE_METRICS_HOST=0.0.0.0
COPY --from=build /opt/siftline /opt/siftline
RUN useradd --uid 10001 --no-create-home siftline && install -d -o siftline /var/cache/siftline
USER 10001
RUN --mount=source=docker/compile_kernels.py,target=/tmp/compile_kernels.py python /tmp/compile_kernels.py
EXPOSE 9464
HEALTHCHECK CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/healthz')"]
ENTRYPOINT ["siftline"]
CMD ["run"]
