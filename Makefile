BIN := .venv/bin

.PHONY: demo test quick lint setup

demo: setup
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/notes/demo.sh

test: setup
	@sh scripts/managers.sh
	$(BIN)/pytest

quick: setup
	$(BIN)/pytest -m "not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

setup:
	@sh scripts/setup.sh
