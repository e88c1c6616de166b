PYTHON ?= python3
BIN := .venv/bin
WORKERS ?= 2
DATA ?= data/benchmark
PDAL ?= pdal

.PHONY: install demo test lint bench
install: .venv/.installed

.venv/.installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet -c constraints.txt -e '.[cpu,dask,onnx,s3,dev]'
# Both OpenCV wheels write to cv2/, and only the headless one imports without libGL.
	$(BIN)/pip install --quiet -c constraints.txt --force-reinstall --no-deps opencv-python-headless
	touch $@

demo: install
	$(BIN)/cfsa-seg demo

# tests/conftest.py makes the groups, and gives two threads to the tests that need them.
test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n $(WORKERS) --dist loadgroup --no-loadscope-reorder

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# The peers need another NumPy, so they get an environment of their own.
.venv-peer/.installed: benchmarks/peer-requirements.txt
	$(PYTHON) -m venv .venv-peer
	.venv-peer/bin/pip install --quiet -r $<
	touch $@

bench: install .venv-peer/.installed
	$(BIN)/python benchmarks/run.py --data $(DATA) --peer-python .venv-peer/bin/python --pdal $(PDAL)
