PYTHON ?= python3
VENV ?= .venv
BENCH ?= .bench
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
# Where PYTHONDONTWRITEBYTECODE is set, every start would otherwise compile the package again.
COMPILE := $(BIN)/python -m compileall -q aidaemon
# Whoever runs this file trusts its folder already.
CONFIG := $(if $(AIDAEMON_CONFIG),,$(addprefix --config ,$(wildcard config.toml)))
LOCAL := $(if $(wildcard /etc/alpine-release),local-musl,local)
PYTEST := $(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

.PHONY: run test test-all lint installed bench

run: $(VENV)/.run
	@$(COMPILE)
	@exec $(BIN)/aidaemon $(CONFIG) run

test: $(VENV)/.dev
	@$(COMPILE)
	$(PYTEST)

# Synapse, Hermes and Debian come first, so that a slow download doesn't count against a test's time.
test-all: test
	$(BIN)/python -c 'from tests.synapse import server; server.install()'
	$(BIN)/python -c 'from tests.hermes import living; living.RUNS_HERE and living.install()'
	$(BIN)/python -c 'from tests.systemd import machine; machine.install()'
	$(PYTEST) -m slow

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

installed: $(VENV)/.dev
	PYTHON=$(PYTHON) $(BIN)/pytest -q -m slow tests/installed

bench: $(VENV)/.dev $(BENCH)/.peers
	$(BENCH)/aidaemon/bin/pip install --quiet -c constraints.txt .
	CACHE_DIRECTORY=$(abspath $(BENCH))/cache STATE_DIRECTORY=$(abspath $(BENCH))/state \
		$(BIN)/aidaemon --config benchmarks/encoder.toml skills route hello > /dev/null
	unshare -rn $(BIN)/python benchmarks/speed.py $(BENCH) $(BIN)/aidaemon --runs 3

$(BENCH)/.peers:
	for name in aidaemon hermes nanobot; do $(PYTHON) -m venv $(BENCH)/$$name; done
	$(BENCH)/hermes/bin/pip install --quiet hermes-agent==0.19.0 aiohttp
	$(BENCH)/nanobot/bin/pip install --quiet nanobot-ai==0.5.0
	$(BENCH)/nanobot/bin/pip download --quiet --no-deps --dest $(BENCH)/tiktoken litellm
	@touch $@

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "aidaemon needs Python 3.11 or newer. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.run: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing aidaemon into $(VENV) ..." >&2
	@$(INSTALL) -e '.[$(LOCAL)]'
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing aidaemon and its test tools into $(VENV) ..." >&2
	@$(INSTALL) -e '.[$(LOCAL),dev]'
	@touch $@ $(VENV)/.run
