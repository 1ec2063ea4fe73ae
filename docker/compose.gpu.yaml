# docker compose -f docker/compose.yaml -f docker/compose.gpu.yaml up --detach --wait
# One worker has all of the host's GPUs: two would each count every card as their own.
services:
  worker:
    image: skewtune:cuda
    build:
      context: ..
      dockerfile: docker/Dockerfile
      args: {DEVICE: cuda}
    command: [worker]
    scale: 1
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: all, capabilities: [gpu]}
