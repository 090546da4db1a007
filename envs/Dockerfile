# For Docker, Podman and Apptainer. From the checkout's root:
#   docker build --file envs/Dockerfile --tag werflow .
#   apptainer build werflow.sif docker-daemon:werflow:latest
# PyPI's torch brings CUDA with it, so the host needs only its driver.
FROM condaforge/miniforge3:24.11.3-0

COPY envs/werflow.yaml /tmp/werflow.yaml
RUN PIP_NO_CACHE_DIR=1 conda env create --prefix /opt/werflow --file /tmp/werflow.yaml \
    && conda clean --all --yes
ENV PATH=/opt/werflow/bin:$PATH KALDI_ROOT=/opt/werflow

COPY pyproject.toml README.md LICENSE Snakefile /tmp/source/
COPY config /tmp/source/config
COPY envs /tmp/source/envs
COPY profiles /tmp/source/profiles
COPY resources /tmp/source/resources
COPY workflow /tmp/source/workflow
RUN python -m pip install --no-cache-dir --no-deps /tmp/source && rm -r /tmp/source

WORKDIR /work
CMD ["werflow", "--help"]
