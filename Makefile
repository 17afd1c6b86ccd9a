PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test quick lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

node_modules/installed: package.json
	npm install --no-package-lock --ignore-scripts --no-audit --no-fund
	touch $@

demo: install
	$(BIN)/hsk train samples/topics.tsv --out runs/demo --overwrite
	@printf '\nNew sentences, by the model that was just trained:\n'
	$(BIN)/hsk predict --model runs/demo --input samples/new.txt
	@printf '\nHeadlines, by the news-topic model that comes with the package:\n'
	$(BIN)/hsk predict --input samples/headlines.txt

test: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

quick: install
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal -m "not slow"

lint: install node_modules/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	npm run --silent lint
