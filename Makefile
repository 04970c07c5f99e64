# Each target sets up the environment that it needs. Only Python 3.11 or later and make are assumed.
PYTHON ?= python3
EXTRAS = aws,ssh,postgres,server,langgraph,pydantic-ai,openai-agents

.PHONY: demo test lint

demo: .venv-demo/.ready
	@.venv-demo/bin/answerseal demo

test: .venv/.ready
	.venv/bin/python -m pytest -q -n auto --maxprocesses 4 $(ARGS)

lint: .venv/.ready
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy --strict src
	.venv/bin/lint-imports

.venv-demo/.ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/python -m pip install -q -e .
	@touch $@

.venv/.ready: pyproject.toml requirements/dev.txt
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install -q -e '.[$(EXTRAS)]' -r requirements/dev.txt
	@touch $@

include $(wildcard */targets.mk tools/*/targets.mk tests/*/targets.mk)
