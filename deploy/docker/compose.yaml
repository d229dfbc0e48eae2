# Belay, Postgres and Temporal on one host. Put BELAY_DB_PASSWORD and TEMPORAL_DB_PASSWORD in .env.
# Your own variables go in files that may be absent: belay.env for the API and the workers, agents.env for the keys of
# models, and writes.env for the credentials of the systems that actions write to. No container reads .env itself.

x-belay: &belay
  build: .
  init: true
  restart: unless-stopped
  cap_drop: [ALL]
  # Above BELAY_SHUTDOWN_GRACE, and above the longest timeout of your actions, since writes in flight always finish.
  stop_grace_period: 90s
  environment:
    DATABASE_URL: postgres://belay@postgres:5432/belay
    PGPASSWORD: ${BELAY_DB_PASSWORD:?Set it in .env}
    TEMPORAL_ADDRESS: temporal:7233
    BELAY_SHUTDOWN_GRACE: 20s
  depends_on:
    migrate: { condition: service_completed_successfully }
    temporal-namespace: { condition: service_completed_successfully }

x-postgres: &postgres
  image: postgres:16.15-bookworm
  user: postgres
  command: postgres -c max_connections=200
  restart: unless-stopped
  shm_size: 256mb
  healthcheck:
    # Over TCP, since the server that creates the database answers on the socket. With no user, each check logs an error.
    test: [CMD-SHELL, 'pg_isready --host 127.0.0.1 --username "$$POSTGRES_USER"']
    interval: 5s
    start_period: 60s

services:
  migrate:
    <<: *belay
    command: migrate
    restart: "no"
    healthcheck: { disable: true }
    depends_on:
      postgres: { condition: service_healthy }

  serve:
    <<: *belay
    command: serve --host 0.0.0.0 --port 7420 --drain 5s --metrics-port 9464 --metrics-host 0.0.0.0
    # Plain HTTP, so only for this host. Put a proxy that ends TLS in front.
    ports: ["127.0.0.1:7420:7420"]
    env_file:
      - { path: belay.env, required: false }

  agents:
    <<: *belay
    command: worker --only agents --metrics-port 9464 --metrics-host 0.0.0.0
    env_file:
      - { path: belay.env, required: false }
      - { path: agents.env, required: false }

  writes:
    <<: *belay
    command: worker --only writes --metrics-port 9464 --metrics-host 0.0.0.0
    env_file:
      - { path: belay.env, required: false }
      - { path: writes.env, required: false }

  # The record. This is the volume to back up.
  postgres:
    <<: *postgres
    environment:
      POSTGRES_USER: belay
      POSTGRES_PASSWORD: ${BELAY_DB_PASSWORD:?Set it in .env}
    volumes: ["record:/var/lib/postgresql/data"]

  temporal-postgres:
    <<: *postgres
    environment:
      POSTGRES_USER: temporal
      POSTGRES_PASSWORD: ${TEMPORAL_DB_PASSWORD:?Set it in .env}
    volumes: ["temporal:/var/lib/postgresql/data"]

  # Each step leaves alone what is there already.
  temporal-schema:
    image: &temporal-tools temporalio/admin-tools:1.31.0
    environment:
      SQL_PASSWORD: ${TEMPORAL_DB_PASSWORD:?Set it in .env}
    command:
      - sh
      - -ec
      - |
        prepare() {
          tool="temporal-sql-tool --plugin postgres12 --ep temporal-postgres -p 5432 -u temporal --db $$1"
          $$tool create
          $$tool setup-schema -v 0.0
          $$tool update-schema -d "/etc/temporal/schema/postgresql/v12/$$2/versioned"
        }
        prepare temporal temporal
        prepare temporal_visibility visibility
    depends_on:
      temporal-postgres: { condition: service_healthy }

  # It has no sign-in, so its port is not published.
  temporal:
    image: temporalio/server:1.31.0
    restart: unless-stopped
    environment:
      DB: postgres12
      DB_PORT: 5432
      POSTGRES_SEEDS: temporal-postgres
      POSTGRES_USER: temporal
      POSTGRES_PWD: ${TEMPORAL_DB_PASSWORD:?Set it in .env}
      BIND_ON_IP: 0.0.0.0
      DYNAMIC_CONFIG_FILE_PATH: /etc/temporal/dynamic.yaml
    configs:
      - { source: temporal-tuning, target: /etc/temporal/dynamic.yaml }
    healthcheck:
      test: [CMD, nc, -z, 127.0.0.1, "7233"]
      interval: 5s
      start_period: 60s
    depends_on:
      temporal-schema: { condition: service_completed_successfully }

  # The port opens before Temporal is ready, and a new namespace takes a moment to reach its task queues.
  # After a restore, Belay learns from Temporal what was lost, so the retention has to outlast your backups.
  temporal-namespace:
    image: *temporal-tools
    environment:
      TEMPORAL_ADDRESS: temporal:7233
    command:
      - sh
      - -c
      - |
        for attempt in $$(seq 60); do
          temporal task-queue describe --namespace default --task-queue belay && exit 0
          temporal operator namespace create --namespace default --retention 720h
          sleep 2
        done
        exit 1
    depends_on:
      temporal: { condition: service_healthy }

configs:
  # As under "belay dev". Two shorten the hop between a workflow and an activity, and two let tenants take turns.
  temporal-tuning:
    content: |
      history.transferProcessorMaxPollRPS: [{ value: 1000 }]
      system.enableActivityEagerExecution: [{ value: true }]
      matching.enableFairness: [{ value: true }]
      matching.enableMigration: [{ value: true }]

volumes:
  record:
  temporal:
