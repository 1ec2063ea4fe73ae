# From the project's root:
#   docker build -f docker/Dockerfile -t skewtune:cpu .
#   docker build -f docker/Dockerfile -t skewtune:cuda --build-arg DEVICE=cuda .
FROM python:3.11-slim-bookworm
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PIP_CONSTRAINT=/src/constraints.txt
# LightGBM needs libgomp, and KubeRay's probes call wget.
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 wget \
    && rm -rf /var/lib/apt/lists/*
COPY constraints.txt /src/

# torch's usual wheel brings CUDA's libraries. The driver is the host's.
ARG DEVICE=cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN case "$DEVICE" in \
    cpu) pip install --no-deps torch --index-url "$TORCH_INDEX" ;; \
    cuda) pip install torch ;; \
    *) echo "DEVICE is cpu or cuda, not $DEVICE." >&2; exit 1 ;; \
    esac
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
# GKE mounts the driver there, and leaves it to the image to look.
ENV LD_LIBRARY_PATH=/usr/local/nvidia/lib64 PATH=$PATH:/usr/local/nvidia/bin
# On a card, torch would compile some operations with Triton, which needs a C compiler.
ENV TORCH_DISABLE_NATIVE_JIT=1

COPY pyproject.toml README.md /src/
COPY study /src/study
COPY trainables /src/trainables
COPY search_spaces /src/search_spaces
RUN pip install '/src[server]'
COPY docker/start /usr/local/bin/start
RUN useradd --create-home --uid 1000 skewtune
USER 1000
ENV HOME=/home/skewtune RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
# MLflow's assistant runs commands for whoever seems local, as a forwarded port does. This denies it.
ENV MLFLOW_ENABLE_ASSISTANT_SANDBOX=true
WORKDIR /home/skewtune
# KubeRay starts Ray itself, so what `start head` does about the cloud metadata is done here too.
RUN echo '{}' > ray_bootstrap_config.yaml
ENTRYPOINT ["start"]
CMD ["skewtune", "--help"]
