# The official CPython is built with profile-guided and link-time optimisation. Bytewax has no
# wheels past 3.12, or for musl.
ARG PYTHON_IMAGE=python:3.12-slim-bookworm

FROM ${PYTHON_IMAGE} AS build
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /source
# As a constraint, the lock file pins what we install without bringing in the development tools.
COPY requirements.lock pyproject.toml ./
RUN python -m pip install --no-cache-dir --constraint requirements.lock uv
RUN python -m venv --without-pip /opt/agent-performance
RUN python -m uv pip install --python /opt/agent-performance --constraint requirements.lock \
    --requirement pyproject.toml --all-extras
COPY README.md ./
COPY docs/grants.sql docs/
COPY dataflow dataflow
RUN python -m uv pip install --python /opt/agent-performance --no-deps .

FROM ${PYTHON_IMAGE}
RUN useradd --uid 10001 --create-home --home-dir /var/lib/agent-performance agent-performance
COPY --from=build /opt/agent-performance /opt/agent-performance
ENV PATH=/opt/agent-performance/bin:$PATH PYTHONUNBUFFERED=1
# A number, or Kubernetes can't tell that it isn't root.
USER 10001
# No shell in between, so Python gets SIGTERM and takes its final snapshot.
CMD ["python", "-m", "bytewax.run", "dataflow.flow", \
     "-r", "/var/lib/agent-performance/recovery", "-s", "10", "-b", "0"]
