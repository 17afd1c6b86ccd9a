PYTHON ?= python3
BIN := .venv/bin

.PHONY: install demo test lint

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt torch==2.13.0
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/hsk train samples/topics.tsv --out runs/demo --overwrite
	@printf '\nNew sentences, by the model that was just trained:\n'
	$(BIN)/hsk predict --model runs/demo --input samples/new.txt
	@printf '\nHeadlines, by the news-topic model that comes with the package:\n'
	$(BIN)/hsk predict "한국은행, 기준금리 동결…물가 상승세 둔화" "새 스마트폰에 인공지능 통역 기능 탑재"

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
