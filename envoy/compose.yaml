# Runs a built gateway in the official Envoy image. A backend on this machine is at host.docker.internal.
#   toolweir build dev/demo/books.yaml --url http://host.docker.internal:3000 --listen 0.0.0.0:8080 --out dist/gateway
#   docker compose -f envoy/compose.yaml up
services:
  gateway:
    image: envoyproxy/envoy:v1.40.2
    command: [envoy, -c, envoy.yaml]
    working_dir: /etc/toolweir
    volumes: ["../dist/gateway:/etc/toolweir:ro"]
    ports: ["127.0.0.1:8080:8080"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    # Add the other variables that `toolweir build` prints.
    environment: [TOOLWEIR_KEY]
