global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files:
  - alerts.yml

scrape_configs:
  # The alerts and the dashboard expect this job name.
  - job_name: kofd
    file_sd_configs:
      - files: [targets.yml]
