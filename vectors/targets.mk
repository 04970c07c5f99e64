.PHONY: vectors

# Regenerates vectors/v1 and lists its new cases as released. A released case may not change.
vectors: .venv/.ready
	.venv/bin/python -m vectors.release
