FUZZ_SECONDS ?= 60
FUZZ_TARGETS ?= envelope payloads compact arguments keys passkeys policies log shell \
	$(if $(HAS_RUST),signatures)

.PHONY: fuzz

# FUZZ_SECONDS is for each target. The corpus, and any input that fails, stay in build/fuzz/.
fuzz: .venv-fuzz/.ready
	@set -e; for target in $(FUZZ_TARGETS); do \
		echo "== $$target, $(FUZZ_SECONDS) s"; \
		.venv-fuzz/bin/python -m tools.fuzz $$target --seconds $(FUZZ_SECONDS); \
	done

.venv-fuzz/.ready: pyproject.toml requirements/fuzz.txt $(ACCEL)
	$(PYTHON) -m venv .venv-fuzz
	.venv-fuzz/bin/python -m pip install -q -e '.[ssh]' $(if $(HAS_RUST),./accel) -r requirements/fuzz.txt
	@touch $@
