# From the repository's root: docker build -f deploy/docker/Dockerfile -t kofd .
FROM python:3.11-slim AS build
WORKDIR /src
COPY . .
RUN python -m venv /opt/kofd && /opt/kofd/bin/pip install --no-cache-dir ".[mqtt]"
RUN NUMBA_CACHE_DIR=/opt/kofd/kernels /opt/kofd/bin/python deploy/docker/compile_kernels.py
RUN install -m 755 deploy/docker/entrypoint.sh /opt/kofd/bin/ && chmod -R a+rX /opt/kofd

FROM python:3.11-slim
COPY --from=build /opt/kofd /opt/kofd
RUN install -d -m 700 -o 10001 -g 10001 /var/lib/kofd /etc/kofd
ENV PATH=/opt/kofd/bin:$PATH NUMBA_CACHE_DIR=/tmp/kernels OPENBLAS_NUM_THREADS=1
USER 10001:10001
WORKDIR /var/lib/kofd
EXPOSE 5570 9570
ENTRYPOINT ["/opt/kofd/bin/entrypoint.sh"]
CMD ["serve", "/etc/kofd/kofd.toml"]
