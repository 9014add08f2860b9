apiVersion: 1
providers:
  - name: kofd
    type: file
    options:
      path: /etc/grafana/dashboards
