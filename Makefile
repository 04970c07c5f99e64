# Each target sets up the environment that it needs. Only Python 3.11 or later and make are assumed.
PYTHON ?= python3
EXTRAS = aws,ssh,gate,postgres,local,claude,langgraph,pydantic-ai,openai-agents
ACCEL = accel/Cargo.toml accel/pyproject.toml $(wildcard accel/src/*.rs)
HAS_RUST = $(shell command -v cargo)

.PHONY: demo demo-web test test-slow test-oldest test-install lint

demo: .venv-demo/.ready
	@.venv-demo/bin/answerseal demo

demo-web: .venv-demo-web/.ready
	@.venv-demo-web/bin/answerseal demo --web $(ARGS)

test: .venv/.ready
	.venv/bin/python -m pytest -q -n auto --maxprocesses 4 -m "not slow" $(ARGS)

# Tests that start a browser, a proxy, a pooler or Go, or that run long.
test-slow: .venv/.ready
	.venv/bin/python -m pytest -q -n auto --maxprocesses 4 -m slow $(ARGS)

test-oldest: .venv-oldest/.ready
	ANSWERSEAL_TEST_REQUIRE_CWT=1 .venv-oldest/bin/python -m pytest -q -n auto --maxprocesses 4 \
		-m "not slow" $(ARGS)

# Installs the last commit, as a wheel and from git, and uses it outside the checkout.
test-install: .venv/.ready
	PYTHON=$(PYTHON) sh tools/check_install.sh

lint: .venv/.ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict src
	.venv/bin/lint-imports

.venv-demo/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install -q -e .
	@touch $@

.venv-demo-web/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo-web
	.venv-demo-web/bin/python -m pip install -q -e '.[server,web]'
	@touch $@

.venv/.ready: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install -q -e '.[$(EXTRAS)]' -r requirements/dev.txt
	@touch $@

.venv-oldest/.ready: pyproject.toml requirements/dev.txt requirements/oldest.txt
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/python -m pip install -q -e '.[$(EXTRAS)]' -r requirements/dev.txt \
		-r requirements/oldest.txt
	@touch $@

include $(wildcard */targets.mk tools/*/targets.mk tests/*/targets.mk)
