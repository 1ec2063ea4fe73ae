# docker/make-secrets && docker compose -f docker/compose.yaml up --detach --wait
name: skewtune

x-service: &service
  image: skewtune:cpu
  pull_policy: never
  init: true
  restart: unless-stopped

# Ray's object store takes 30 % of the host's memory, or 10 GB if that is less, and moves to disk
# where /dev/shm is smaller. Only what the store holds takes memory.
x-node: &node
  <<: *service
  shm_size: 10gb

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 90s

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: mlflow
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run docker/make-secrets}
    volumes: [postgres:/var/lib/postgresql/data]
    networks: [database]
    healthcheck:
      <<: *health
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, mlflow]

  mlflow:
    <<: *service
    build: {context: .., dockerfile: docker/Dockerfile}  # For the head and the workers too.
    command: [mlflow]
    environment:
      SKEWTUNE_LISTEN: 0.0.0.0
      SKEWTUNE_MLFLOW_HOSTS: "mlflow:5000,localhost:*,127.0.0.1:*"
      SKEWTUNE_MLFLOW_WORKERS: ${SKEWTUNE_MLFLOW_WORKERS:-2}
      MLFLOW_BACKEND_STORE_URI: postgresql+psycopg2://mlflow@postgres/mlflow
      PGPASSWORD: ${POSTGRES_PASSWORD:?run docker/make-secrets}
      MLFLOW_AUTH_ADMIN_PASSWORD: ${MLFLOW_TRACKING_PASSWORD:?run docker/make-secrets}
      MLFLOW_FLASK_SERVER_SECRET_KEY: ${MLFLOW_SESSION_KEY:?run docker/make-secrets}
    ports: ["127.0.0.1:5000:5000"]
    volumes: [mlflow:/home/skewtune]
    networks: [default, database]
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, start, check, mlflow]

  # It has no credentials for MLflow: each job brings those of whoever submits it.
  head:
    <<: *node
    command: [head]
    environment:
      SKEWTUNE_LISTEN: 0.0.0.0
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run docker/make-secrets}
      MLFLOW_TRACKING_URI: http://mlflow:5000
    ports: ["127.0.0.1:8265:8265"]
    volumes: [head:/home/skewtune]
    depends_on:
      mlflow: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, start, check, head]

  worker:
    <<: *node
    command: [worker, --num-cpus, "${SKEWTUNE_WORKER_CPUS:-2}"]
    scale: ${SKEWTUNE_WORKERS:-2}
    environment:
      SKEWTUNE_HEAD: head:6379
      RAY_AUTH_TOKEN: ${RAY_AUTH_TOKEN:?run docker/make-secrets}
    depends_on:
      head: {condition: service_healthy}
    healthcheck:
      <<: *health
      test: [CMD, start, check, worker]

networks:
  database: {internal: true}

volumes:
  postgres:
  mlflow:
  head:
