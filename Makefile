PYTHON ?= python3
VENV := .venv
DATA ?= datasets
BIN := $(abspath $(VENV))/bin
# The generated code comes from an old protoc, so that it runs on old and new protobuf alike.
PROTOC := grpcio-tools==1.49.1
SCHEMA := $(addprefix oarlock/,$(wildcard proto/*.proto interop/*/*.proto))
PYTEST := $(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=worksteal
# The tests start hundreds of processes, and with this set each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test slow mutations widths estimators lint format generate accuracy benchmark parity clean

demo: $(VENV)/.core
	$(BIN)/oarlock train lenet

# The workers fill the cores, so each takes one thread, unless a test asks for more.
test: $(VENV)/.dev
	OMP_NUM_THREADS=1 $(PYTEST) -m 'not slow'

slow: $(VENV)/.dev
	$(PYTEST) -m slow

mutations: $(VENV)/.dev
	OARLOCK_MUTATIONS=800 $(BIN)/pytest tests/test_mutations.py

widths: $(VENV)/.dev
	OARLOCK_ALL_WIDTHS=1 $(BIN)/pytest --numprocesses=2 tests/kernels/test_runtime.py -k vector_widths

estimators: $(VENV)/.dev
	OARLOCK_ESTIMATOR_CHECKS=1 $(BIN)/pytest tests/api/test_estimators.py

.PHONY: compatibility short-compatibility arm
compatibility: $(VENV)/.core
	$(BIN)/python tools/platforms/wheels.py
	$(BIN)/python tools/platforms/versions.py oldest
	$(BIN)/python tools/platforms/versions.py newest
	$(BIN)/python tools/platforms/versions.py cuda

short-compatibility: $(VENV)/.core
	$(BIN)/python tools/platforms/wheels.py --short
	$(BIN)/python tools/platforms/versions.py short

arm: $(VENV)/.core
	$(BIN)/python tools/platforms/arm.py

# mypy needs the folder to have the package's name.
lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	mkdir -p build/typecheck && ln -sfn ../.. build/typecheck/oarlock
	cd build/typecheck && $(BIN)/mypy --config-file oarlock/pyproject.toml -p oarlock

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only .
	$(BIN)/ruff format .

generate: build/protoc/.ready $(VENV)/.core
	build/protoc/bin/python -m grpc_tools.protoc -Ioarlock=. \
		--python_out=build/protoc --pyi_out=build/protoc $(SCHEMA)
	cp -R build/protoc/oarlock/. .
	$(BIN)/python tools/config_reference.py > docs/config-reference.md
	$(BIN)/python tools/layer_reference.py > docs/layers.md
	$(BIN)/python tools/builder_stub.py > nn.pyi

# DATA is a folder with the data sets that docs/performance.md lists.
accuracy: $(VENV)/.peers
	$(BIN)/python benchmarks/tables.py $(DATA) --write
	$(BIN)/python benchmarks/forecasts.py $(DATA) --write
	$(BIN)/python benchmarks/series.py --write
	$(BIN)/python benchmarks/accuracy.py
	$(BIN)/python benchmarks/pretrained.py

benchmark: $(VENV)/.torch
	$(BIN)/python benchmarks/speed.py --write
	$(BIN)/python benchmarks/scaling.py --write
	$(BIN)/python benchmarks/lengths.py --write
	$(BIN)/python benchmarks/startup.py --write
	$(BIN)/python benchmarks/minilm.py --write
	$(BIN)/python benchmarks/decoder.py --write
	$(BIN)/python benchmarks/generation.py --write
	$(BIN)/python benchmarks/int8.py --write
	$(BIN)/python benchmarks/one_row.py --write
	$(BIN)/python benchmarks/serving.py --write
	$(BIN)/python benchmarks/sharing.py
	$(BIN)/python benchmarks/reading.py

parity: $(VENV)/.torch
	$(BIN)/python benchmarks/parity.py --write

# Windows' Python under Wine. These tests bear most on the system; WINDOWS_TESTS=tests runs them all.
WINDOWS_TESTS ?= tests/system tests/serving/test_server.py \
	$(addprefix tests/commands/test_,predict.py sweep.py text_stays_text.py) \
	$(addprefix tests/data/test_,changing_data.py parquet.py pipeline.py) \
	$(addprefix tests/trainer/test_,naming_a_run.py run.py survival.py)
.PHONY: windows
windows:
	rm -rf build/windows/lenet
	PYTHON=$(PYTHON) tools/windows.sh -m oarlock train lenet --threads 2 --save-dir build/windows/lenet
	tools/windows.sh -m pytest $(WINDOWS_TESTS)

clean:
	rm -rf $(VENV) build dist *.egg-info

$(VENV)/.core: setup.cfg pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.core
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@

$(VENV)/.torch: $(VENV)/.core
	$(BIN)/pip install --quiet torch==2.13.0 sentence-transformers gguf pandas --editable '.[hub,mpi,onnx,serve]'
	touch $@

$(VENV)/.peers: $(VENV)/.torch
	$(BIN)/pip install --quiet pandas scikit-learn lightgbm catboost
	$(BIN)/pip install --quiet --no-deps aeon
	touch $@

build/protoc/.ready:
	$(PYTHON) -m venv build/protoc
	build/protoc/bin/pip install --quiet --only-binary :all: $(PROTOC) 'setuptools<81'
	touch $@
