PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/.tools/bin:$(PATH)

.PHONY: install demo test test-cluster install-versions test-versions lint docs bench gpu-check papers cluster image-check

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/skewtune run examples/demo.yaml
	$(BIN)/skewtune report studies/masses
	$(BIN)/skewtune export studies/masses --to exports
	@printf '%s\n' '' \
		'The model is in exports/masses, and the report is studies/masses/report.html.' \
		'Next, with a table of your own:' \
		'  source $(BIN)/activate' \
		'  skewtune run FILE.csv --target COLUMN'

test: install
	$(BIN)/pytest -m 'not cluster' --numprocesses 2 --dist loadgroup

test-cluster: install
	$(BIN)/pytest -m cluster -k '$(ONLY)'

install-versions:
	PYTHON=$(PYTHON) .ci/install-versions

test-versions: install-versions
	.ci/quick-tests .versions/lowest .versions/newest

lint: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: install
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build
	@echo 'Open site/index.html in a browser.'

bench: install
	for name in everyday whole_study packing checking big_table growth quality pruners search promises \
		epoch images fine_tuning large_folder network_estimates checkpoints serving monitoring weighted_coverage corrected; do \
		$(BIN)/python benchmarks/$$name.py || exit; \
	done

# Installs nothing: a host with a card often has its own torch, and no way to get another.
gpu-check:
	PATH="$(CURDIR)/$(BIN):$$PATH" $(PYTHON) benchmarks/gpu_check.py

papers: install
	$(BIN)/python benchmarks/papers/run.py
	$(BIN)/python benchmarks/papers/page.py

cluster: install
	$(BIN)/python docker/native.py

image-check: install
	PYTHON=$(BIN)/python docker/image-check $(or $(DEVICE),cpu) $(BUILD_OPTIONS)
