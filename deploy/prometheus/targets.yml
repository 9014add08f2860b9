# The `metrics` address of each daemon. Prometheus follows changes to this file.
- targets: ["127.0.0.1:9570"]
