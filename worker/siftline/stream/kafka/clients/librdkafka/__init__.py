"""The adapter for librdkafka, through confluent-kafka."""
