PYTHON ?= python3
# `make install EXTRAS=test,train` adds torch, which on Linux is a large CUDA build.
EXTRAS ?= test
INSTALLED := .venv/installed-$(EXTRAS)

.PHONY: install demo test lint soak

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --disable-pip-version-check --editable '.[$(EXTRAS)]'
	.venv/bin/sparsecam engines build sparsecam/demo.mp4 --backend onnxruntime
	touch $@

demo: install
	.venv/bin/sparsecam run --store demo-store

# More workers than cores, as many tests wait on sockets and processes.
test: install
	.venv/bin/python -m pytest -q -n 3 --dist worksteal

lint: install
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# The long forms of the fault tests, and fuzzing.
soak:
	$(MAKE) install EXTRAS=test,soak
	.venv/bin/python -m pytest -q -s -m soak
