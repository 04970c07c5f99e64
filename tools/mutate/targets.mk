.PHONY: mutate

# ARGS names the files to mutate, such as ARGS=_format/envelope.py. The default is all of them.
mutate: .venv-mutate/.ready
	nice .venv-mutate/bin/python tools/mutate/run.py $(ARGS)

.venv-mutate/.ready: pyproject.toml requirements/mutate.txt
	$(PYTHON) -m venv .venv-mutate
	.venv-mutate/bin/python -m pip install -q -e . -r requirements/mutate.txt
	@touch $@
