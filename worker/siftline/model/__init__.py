"""The classifier. It knows nothing of files, Kafka or Prometheus."""
