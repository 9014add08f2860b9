# For a Prometheus in the cluster. Discovery would drop a pod that has no address, as one that cannot
# be scheduled has not, and then nothing would say that its daemon is down.
- targets:
    - kofd-0.kofd.kofd.svc:9570
    - kofd-1.kofd.kofd.svc:9570
