.PHONY: chaos

# Kills two replicas a dozen times under 300 calls, and checks that each approved call ran once.
chaos: .venv/.ready
	.venv/bin/python -m tools.chaos $(ARGS)
