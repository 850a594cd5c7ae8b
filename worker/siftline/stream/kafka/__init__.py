"""Kafka itself: records, topics and the two clients. It knows nothing of labels."""
