global:
  scrape_interval: 15s
  evaluation_interval: 15s

rule_files: [alerts.yml]

scrape_configs:
  - job_name: siftline
    # Compose answers a service's name with the address of each replica.
    dns_sd_configs:
      - {names: [worker], type: A, port: 9464, refresh_interval: 10s}
