#!/bin/sh
set -e
# numba reads only a cache that it could also write, and the image may be mounted read-only.
mkdir -p "$NUMBA_CACHE_DIR"
cp -R /opt/kofd/kernels/. "$NUMBA_CACHE_DIR"
exec kofd "$@"
