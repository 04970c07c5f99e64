.PHONY: api

# Records the public API as it now stands. `make test` fails until the two agree.
api: .venv/.ready
	.venv/bin/python -m tools.api
