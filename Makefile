PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

# One thread each: the agents, and the test workers, are the parallelism.
export OPENBLAS_NUM_THREADS := 1
export OMP_NUM_THREADS := 1
# Otherwise every process would compile the source again.
unexport PYTHONDONTWRITEBYTECODE

run: .venv/has-product
	@$(BIN)/smarttarget $(if $(SITE),run --site "$$SITE",demo) $(ARGS)

# More workers than cores, since many tests wait on a daemon. A file stays on one worker, with its fixtures.
test: .venv/has-test $(if $(shell command -v npm),tests/node_modules)
	$(BIN)/pytest -n 5 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/has-test .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# About an hour, on a Linux machine with nothing else to do. It needs goaccess, PostgreSQL and NATS.
# The planner's runs only with WIKISPEEDIA=FOLDER, which names that data set.
bench: .venv/has-test build/released
	$(BIN)/python -m benchmarks.serving --before build/released --latency --soak 20
	$(BIN)/python -m benchmarks.serving --before build/released --ads 100
	$(BIN)/python -m benchmarks.serving --before build/released --booked 0
	$(BIN)/python -m benchmarks.serving --before build/released --tag
	$(BIN)/python -m benchmarks.serving --ads 10000 --pages 100000
	$(BIN)/python -m benchmarks.cluster --nodes 1
	$(BIN)/python -m benchmarks.cluster
	$(BIN)/python -m benchmarks.importing
	$(BIN)/python -m benchmarks.mining --pages 10000
	$(BIN)/python -m benchmarks.mining
	$(BIN)/python -m benchmarks.reports
	$(BIN)/python -m benchmarks.dashboard
	$(BIN)/python -m benchmarks.agency
	$(if $(WIKISPEEDIA),$(BIN)/python -m benchmarks.planner "$(WIKISPEEDIA)")

# Real clients, such as a VAST player. Without npm, their tests are skipped.
tests/node_modules: tests/package-lock.json
	cd tests && npm ci --silent --ignore-scripts --no-audit --no-fund
	@# Only Prebid's built chunks are needed, and none of its dependencies.
	cd tests/node_modules && mkdir prebid.js && npm pack --silent prebid.js@11.36.0 | \
		xargs -I{} tar xzf {} -C prebid.js --strip-components=1 package/dist/chunks
	@touch $@

# The last release, for the benchmarks to take turns with.
build/released:
	mkdir -p $@ && git archive 2119e19 | tar -x -C $@

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/has-product: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	@touch $@

# Both extras in one go, with uv, which takes a sixth of pip's time.
.venv/has-ci: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[test,lint]"
	@touch $@ .venv/has-test .venv/has-lint

.venv/has-%: setup.cfg | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@
