# A daemon, a gateway on simulated wind, Prometheus and Grafana, for this machine only:
#   docker compose -f deploy/docker/compose.yaml up --build
# The live page is at http://localhost:9570, and the dashboard at http://localhost:3000.
name: kofd

x-confined: &confined
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped

x-kofd: &kofd
  <<: *confined
  build: {context: ../.., dockerfile: deploy/docker/Dockerfile}
  init: true
  read_only: true
  tmpfs: ["/tmp:mode=1777"]
  # libzmq holds a message of very many frames whole, so only this bounds what a client can cost.
  mem_limit: 2g
  memswap_limit: 2g

services:
  setup:
    <<: *kofd
    restart: "no"
    entrypoint: [sh, /demo-setup.sh]
    command: [/etc/kofd, /var/lib/kofd]
    volumes:
      - ./demo-setup.sh:/demo-setup.sh:ro
      - config:/etc/kofd
      - gateway:/var/lib/kofd

  kofd:
    <<: *kofd
    # To a container, this machine's own browser is on the network.
    command: [serve, /etc/kofd/kofd.toml, --live-page, network]
    ports: ["127.0.0.1:9570:9570"]
    volumes:
      - config:/etc/kofd:ro
      - state:/var/lib/kofd
    depends_on:
      setup: {condition: service_completed_successfully}
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - import http.client as h; c = h.HTTPConnection("127.0.0.1:9570"); c.request("GET", "/readyz"); assert c.getresponse().status == 200
      interval: 5s
      timeout: 5s
      start_period: 5m

  gateway:
    <<: *kofd
    entrypoint: [sh, -c]
    command:
      - exec entrypoint.sh demo --connect tcp://kofd:5570 --key gateway.key --server-key="$$(cat daemon.pub)"
    volumes:
      - gateway:/var/lib/kofd:ro
    depends_on:
      kofd: {condition: service_healthy}

  prometheus:
    <<: *confined
    image: prom/prometheus:v3.5.0
    mem_limit: 1g
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../prometheus/alerts.yml:/etc/prometheus/alerts.yml:ro
      - ./targets.yml:/etc/prometheus/targets.yml:ro
      - prometheus:/prometheus

  grafana:
    <<: *confined
    image: grafana/grafana:12.1.0
    mem_limit: 1g
    ports: ["127.0.0.1:3000:3000"]
    environment: # anyone at this machine may look, and there is no account and so no password
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_AUTH_BASIC_ENABLED: "false"
      GF_AUTH_DISABLE_LOGIN_FORM: "true"
      GF_SECURITY_DISABLE_INITIAL_ADMIN_CREATION: "true"
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/kofd.json
    volumes:
      - ../grafana/datasource.yml:/etc/grafana/provisioning/datasources/kofd.yml:ro
      - ../grafana/provider.yml:/etc/grafana/provisioning/dashboards/kofd.yml:ro
      - ../grafana/dashboard.json:/etc/grafana/dashboards/kofd.json:ro

volumes:
  config:
  gateway:
  prometheus:
  state:
