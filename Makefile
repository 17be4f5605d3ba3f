BIN := .venv/bin
LANES := $(BIN)/python -m tests.support.lanes

.PHONY: demo demo-learn test quick lint generated setup setup-tests setup-tools

demo: setup
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/notes/demo.sh

demo-learn: setup
	@PATH="$(CURDIR)/$(BIN):$$PATH" sh examples/learn/demo.sh

test: setup-tools
	PATH="$$PATH:$(CURDIR)/.managers/python/bin" $(LANES)

quick: setup-tests
	$(LANES) -m "not slow"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

generated: setup
	$(BIN)/python -m codegenie.gather.probes.scans.rules > src/codegenie/gather/probes/scans/rules.jsonl
	$(BIN)/python -m codegenie.gather.schema > src/codegenie/gather/repo-context.schema.json

setup:
	@sh scripts/setup.sh

setup-tests:
	@sh scripts/setup.sh tests

setup-tools: setup-tests
	@sh scripts/managers.sh & managers=$$!; sh scripts/tools.sh && sh scripts/second-python.sh && wait $$managers
