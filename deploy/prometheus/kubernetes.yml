# For a Prometheus in the cluster. The headless service has a DNS record for each pod, under a name
# that outlasts its restarts.
rule_files:
  - alerts.yml

scrape_configs:
  - job_name: kofd
    scrape_interval: 15s
    dns_sd_configs:
      - names: [_metrics._tcp.kofd.kofd.svc.cluster.local]
