.PHONY: bench

# SUITES names the suites to run, and ARGS holds options: see `python -m benchmarks --help`.
# python-cwt holds .venv-bench to cbor2 5, so the suite `own` runs where cbor2 is at its newest.
bench: .venv-bench/.ready .venv-demo/.ready
ifneq ($(SUITES),own)
	.venv-bench/bin/python -m benchmarks $(filter-out own,$(SUITES)) $(ARGS)
endif
ifneq ($(filter own,$(or $(SUITES),own)),)
	.venv-demo/bin/python -m benchmarks own $(ARGS)
endif

.venv-bench/.ready: pyproject.toml requirements/bench.txt
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install -q -e '.[postgres,server,web,mcp]' -r requirements/bench.txt
	@touch $@
