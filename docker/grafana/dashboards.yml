apiVersion: 1
providers:
  - name: siftline
    type: file
    options: {path: /etc/grafana/dashboards}
