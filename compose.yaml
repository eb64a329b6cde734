# Everything on a laptop: see docs/deploy.md. Not for production: Kafka asks for no password, and
# PostgreSQL's is written here. Ports are published on loopback only.
name: agent-performance

x-product: &product
  build: .
  restart: unless-stopped
  stop_grace_period: 45s
  depends_on:
    postgres: {condition: service_healthy}
    topics: {condition: service_completed_successfully}

x-settings: &settings
  REWARDS_KAFKA_BROKERS: kafka:19092
  REWARDS_DATABASE_URL: postgresql://rewards:rewards@postgres/rewards

services:
  worker:
    <<: *product
    environment:
      <<: *settings
      REWARDS_METRICS_ADDRESS: 0.0.0.0:9464
    ports: ["127.0.0.1:9464:9464"]
    volumes: ["recovery:/var/lib/agent-performance"]

  corrector:
    <<: *product
    command: python -m bytewax.run dataflow.correction.flow
    environment:
      <<: *settings
      REWARDS_METRICS_ADDRESS: 0.0.0.0:9465
    ports: ["127.0.0.1:9465:9465"]

  console:
    <<: *product
    command: agent-performance console --host 0.0.0.0 --port 8080
    environment:
      <<: *settings
      REWARDS_CONSOLE_TOKENS: /run/secrets/console-tokens
    secrets: [console-tokens]
    ports: ["127.0.0.1:8080:8080"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: rewards
      POSTGRES_PASSWORD: rewards
    ports: ["127.0.0.1:5432:5432"]
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: pg_isready --host 127.0.0.1 --username rewards
      interval: 2s
      retries: 60

  kafka:
    image: &kafka apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:19092,LAPTOP://:9092,CONTROLLER://localhost:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,LAPTOP://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,LAPTOP:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_NUM_PARTITIONS: 4
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]

  # The producer's two topics. The worker makes its own.
  topics:
    image: *kafka
    depends_on: [kafka]
    restart: on-failure
    command:
      - sh
      - -ec
      - |
        for event in created status-changed; do
          /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092 --create --if-not-exists \
            --topic pin.rewards.commission-accrual-$$event.v1
        done

secrets:
  console-tokens:
    environment: CONSOLE_TOKENS

volumes:
  kafka:
  postgres:
  recovery:
