# Every target sets up what it needs in $(VENV).
PYTHON ?= python3
VENV ?= .venv
PEERS ?= .venv-peers

BIN := $(VENV)/bin
RELAXDET := $(BIN)/relaxdet
RUNTIME := $(VENV)/.runtime-installed
DEV := $(VENV)/.dev-installed

# The path in the variable named $(1), quoted, with a leading ~ expanded. It must be set.
path = "$(or $(subst ^,,$(subst ^~/,$(HOME)/,^$($(1)))),$(error Give the data's folder: make $@ $(1)=PATH))"

.PHONY: setup test lint demo inria pedestrian voc2007 voc2007-paper voc2007-data bench accuracy

setup: $(DEV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The scripts also draw plots, and the demo takes its photos from scikit-image.
$(RUNTIME): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -e . matplotlib scikit-image
	touch $@

$(DEV): pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile -e ".[dev]"
	touch $(RUNTIME) $@

# All OpenCV wheels install the same cv2, so the peers live apart.
$(PEERS)/.installed:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --quiet --disable-pip-version-check \
		"opencv-contrib-python-headless<5" dlib-bin
	touch $@

test: $(DEV)
	$(BIN)/python -m pytest

lint: $(DEV)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

demo: $(RUNTIME)
	$(BIN)/python scripts/demo.py --out runs/demo $(if $(DATA),--data $(call path,DATA))

inria: $(RUNTIME)
	$(BIN)/python scripts/reproduce_inria.py $(call path,DATA)

pedestrian: $(RUNTIME)
	$(RELAXDET) train --config configs/inria-regionlets.yaml --data $(call path,DATA) --model runs/pedestrian
	$(RELAXDET) eval --data $(call path,DATA) --split test --model runs/pedestrian --metric miss-rate

voc2007: $(RUNTIME)
	$(RELAXDET) train --config configs/voc2007.yaml --data $(call path,VOC) --split trainval --model runs/voc2007
	$(RELAXDET) eval --data $(call path,VOC) --split test --model runs/voc2007 --metric voc07 --stages

voc2007-paper: $(RUNTIME)
	$(BIN)/python scripts/reproduce_voc2007.py --voc $(call path,VOC) --out runs/voc2007-paper \
		$(if $(CLASSES),--classes "$(CLASSES)")

voc2007-data: $(RUNTIME)
	$(BIN)/python scripts/fetch_voc2007.py $(ARGS)

bench: $(RUNTIME) $(PEERS)/.installed
	$(BIN)/python scripts/bench --peers $(PEERS)/bin/python $(ARGS)

accuracy: $(RUNTIME)
	$(BIN)/python scripts/accuracy.py $(ARGS)
