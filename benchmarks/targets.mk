.PHONY: bench

# SUITES names the suites to run, and ARGS holds options: see `python -m benchmarks --help`.
bench: .venv-bench/.ready
	.venv-bench/bin/python -m benchmarks $(SUITES) $(ARGS)

.venv-bench/.ready: pyproject.toml requirements/bench.txt $(ACCEL)
	$(PYTHON) -m venv .venv-bench
	.venv-bench/bin/python -m pip install -q -e '.[postgres,local]' \
		$(if $(HAS_RUST),./accel) -r requirements/bench.txt
	@touch $@
