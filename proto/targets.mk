.PHONY: proto

# Regenerates the Python code for the .proto. A test fails if the committed code is not current.
proto: .venv/.ready
	PATH="$(CURDIR)/.venv/bin:$$PATH" buf generate proto/answerseal/v1 \
		--template proto/buf.gen.yaml --output src/answerseal/_wire/generated
