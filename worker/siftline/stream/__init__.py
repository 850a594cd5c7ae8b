"""The worker: events from Kafka, through the model, back to Kafka."""
