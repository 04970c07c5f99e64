CARGO = cd accel && PYO3_PYTHON=$(PYTHON) PYO3_BUILD_EXTENSION_MODULE=1 cargo

.PHONY: test-accel test-accel-install lint-accel

# `make test` with the accelerator, where every Ed25519 check goes through a table.
test-accel: .venv-accel/.ready
	$(CARGO) test -q --release --test multiples
	ANSWERSEAL_ACCEL=eager .venv-accel/bin/python -m pytest -q -n auto --maxprocesses 4 \
		-m "not slow" $(ARGS)

test-accel-install:
	PYTHON=$(PYTHON) sh accel/check_install.sh

lint-accel:
	$(CARGO) fmt --check
	$(CARGO) clippy -q --all-targets -- -D warnings

.venv-accel/.ready: pyproject.toml requirements/dev.txt $(ACCEL)
	$(PYTHON) -m venv .venv-accel
	.venv-accel/bin/python -m pip install -q -e '.[$(EXTRAS)]' ./accel -r requirements/dev.txt
	@touch $@
