"""Values in a Schema Registry's framing: Avro, Protobuf and JSON Schema. Needs the extra `registry`."""
