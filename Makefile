# Needs only make and some Python from 3.8 on. The rest is fetched on first use.
PYTHON ?= python3
UV := .tools/bin/uv
BIN := .venv/bin
LOWEST := .tools/lowest

.PHONY: help install bench bench-correction demo test test-kafka test-faults test-browser test-deploy test-lowest chaos lint types lock clean

help: ## List these targets
	@sed -n 's/^\([a-z-]*\):.*## \(.*\)/make \1: \2/p' Makefile

install: .venv/installed ## Set up .venv with the locked dependencies

demo: .venv/runnable ## Run sample traffic through the flow (ARGS="--events FILE --keep")
	@$(BIN)/agent-performance demo $(ARGS)

test: install ## Run the tests, on PostgreSQL and the embedded Kafka
	$(BIN)/pytest --numprocesses=3 $(ARGS)

test-kafka: install ## Run the integration tests on Apache Kafka
	$(BIN)/pytest tests/e2e tests/console/test_health.py --kafka=apache --numprocesses=2 $(ARGS)

test-faults: install ## Run the fault tests: crashes, outages and clusters, on Apache Kafka
	$(BIN)/pytest tests/faults --numprocesses=3 --timeout=600 $(ARGS)

test-deploy: install ## Run the product from its manifests, and with least privilege
	$(BIN)/pytest tests/deploy $(ARGS)

test-browser: install ## Run the console in Chromium, which must be on PATH
	$(BIN)/pytest tests/console/browser $(ARGS)

test-lowest: .venv/created ## Run the demo and quick tests on the lowest versions that we allow
	$(UV) venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(UV) pip install --quiet --python $(LOWEST) --compile-bytecode --resolution lowest-direct \
		--requirement pyproject.toml --all-extras --editable .
	$(UV) pip install --quiet --python $(LOWEST) httpx hypothesis pytest pytest-timeout
	$(LOWEST)/bin/agent-performance demo
	$(LOWEST)/bin/pytest tests/domain/test_accepted_forms.py tests/sinks $(ARGS)

chaos: install ## Soak in 100 random faults (ARGS="--seed 7 --faults 300")
	@$(BIN)/python -m tests.faults.soak $(ARGS)

bench: install ## Time the product against its peers (ARGS="first-load -c product,loop")
	@$(BIN)/python -m bench $(ARGS)

bench-correction: install ## Measure the corrector's precision (ARGS=flood for its speed)
	@$(BIN)/python -m bench.correction $(ARGS)

lint: install ## Check style, format and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-logo

types: install ## Check types
	$(BIN)/mypy

lock: .venv/created ## Bring requirements.lock in line with pyproject.toml (ARGS=--upgrade)
	$(UV) pip compile pyproject.toml --group dev --all-extras --universal --python-version 3.11 \
		--quiet --custom-compile-command "make lock" --output-file requirements.lock $(ARGS)

clean: ## Remove the environment and caches from this folder
	rm -rf .venv .tools dist .hypothesis .*_cache
	find . -name __pycache__ -prune -exec rm -rf {} +

# The interpreter lives in a cache folder. If that was emptied, start again.
.venv/created: $(if $(and $(realpath $(BIN)/python),$(realpath $(UV))),,missing)
	$(PYTHON) scripts/bootstrap.py
	@touch $@

.PHONY: missing

# Without the test tools, some of which have no build for every machine that the product runs on.
.venv/runnable: .venv/created requirements.lock pyproject.toml
	$(UV) pip install --quiet --python .venv --compile-bytecode \
		--constraint requirements.lock --editable '.[console,correction]'
	$(BIN)/python -m compileall -q dataflow
	@touch $@

.venv/installed: .venv/created requirements.lock pyproject.toml
	$(UV) pip install --quiet --python .venv --exact --compile-bytecode \
		--requirement requirements.lock --editable .
	$(BIN)/python -m compileall -q dataflow
	@touch $@
