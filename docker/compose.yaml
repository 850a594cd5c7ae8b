# A trial on one machine: docker compose -f docker/compose.yaml up --build --scale worker=3
# Nothing here has a password, so every port is published on loopback only.
name: siftline

x-kafka-image: &kafka-image apache/kafka:4.1.0

services:
  kafka:
    image: *kafka-image
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    healthcheck:
      test: /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --list
      interval: 15s
      timeout: 30s
      retries: 10

  # Six partitions, so up to six workers share the load.
  input-topic:
    image: *kafka-image
    depends_on:
      kafka: {condition: service_healthy}
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic tickets --partitions 6

  feeder:
    image: *kafka-image
    init: true
    depends_on: &after-input-topic
      input-topic: {condition: service_completed_successfully}
    volumes: &samples ["../worker/siftline/demo/data:/samples:ro"]
    environment: {KAFKA_OPTS: -Dfile.encoding=UTF-8}
    command:
      - sh
      - -c
      - >-
        while cat /samples/events.jsonl; do sleep 0.5; done
        | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafka:19092 --topic tickets

  worker:
    build: {context: .., dockerfile: docker/Dockerfile}
    depends_on: *after-input-topic
    volumes: *samples
    deploy: {replicas: 2}
    restart: on-failure
    stop_grace_period: 20s
    environment:
      SIFTLINE_BROKERS: kafka:19092
      SIFTLINE_INPUT: tickets
      SIFTLINE_OUTPUT: tickets.labelled
      SIFTLINE_REFERENCES_TOPIC: tickets.references
      SIFTLINE_REVIEW_TOPIC: tickets.review
      SIFTLINE_CREATE_TOPICS: "true"
      SIFTLINE_DICTIONARY: /samples/terms.yaml
      SIFTLINE_REFERENCES: /samples/references.csv

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:9090:9090"]
    volumes: ["./prometheus:/etc/prometheus:ro"]

  grafana:
    image: grafana/grafana:12.1.0
    ports: ["127.0.0.1:3000:3000"]
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/siftline.json
    volumes:
      - ./grafana/datasource.yml:/etc/grafana/provisioning/datasources/siftline.yml:ro
      - ./grafana/dashboards.yml:/etc/grafana/provisioning/dashboards/siftline.yml:ro
      - ./grafana/siftline.json:/etc/grafana/dashboards/siftline.json:ro
