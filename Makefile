PYTHON ?= python3
BIN := .venv/bin

.PHONY: book test test-wheel

book: .venv/has-book
	$(BIN)/pai-adapt book $(BOOK_OPTIONS)

test: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadgroup

test-wheel: .venv/has-dev
	$(BIN)/pytest -m wheel tests/test_install.py

.venv/has-%: pyproject.toml requirements.txt
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint requirements.txt --editable ".[$*]"
	touch $@
