# Every target sets up what it needs in .venv. Only Python 3.11+ and a C compiler are assumed.
PYTHON ?= python3
BIN := .venv/bin
COMPILED := $(shell find streamlearn -name '*.pxd' -o -name '*.pxi' -o -name '*.pyx')
MODULES := $(subst /,.,$(basename $(shell find streamlearn -name '*.pyi')))

unexport PYTHONDONTWRITEBYTECODE # Each start of the program would compile it afresh.

.PHONY: setup demo dist lint test test-installs test-mutations test-spark
.PHONY: bench bench-accuracy bench-endurance bench-forecasts bench-keys bench-service bench-spark

setup: .venv/built

demo: setup
	$(BIN)/streamlearn generate trump-approval | $(BIN)/streamlearn run
	@echo
	$(BIN)/streamlearn generate phishing | $(BIN)/streamlearn run --model perceptron

# The wheel is built from the sdist, which shows that the sdist is whole.
dist: .venv/with-dist
	rm -rf dist build/wheel
	$(BIN)/python -m build --outdir build/wheel
	$(BIN)/auditwheel repair --patcher none --strip --wheel-dir dist build/wheel/*.whl
	mv build/wheel/*.tar.gz dist

test: .venv/with-dev
	$(BIN)/pytest -n auto

test-installs: dist
	.ci/installs

test-mutations: .venv/with-dev
	MUTATIONS=10000 $(BIN)/pytest -n auto tests/test_mutations.py
	DAMAGE_ROUNDS=20 $(BIN)/pytest -n auto tests/test_damage.py

test-spark: .venv/with-dev .venv/with-spark
	$(BIN)/pytest tests/spark tests/test_public.py

lint: .venv/with-dev .venv/with-spark
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/python -m mypy.stubtest --ignore-missing-stub --ignore-disjoint-bases \
		--allowlist tests/stubtest_allowlist.txt $(MODULES)

bench: .venv/with-bench
	$(BIN)/python benchmarks/speed.py

bench-accuracy: .venv/with-bench
	$(BIN)/python benchmarks/accuracy.py $(STREAMS)

bench-endurance: .venv/with-bench
	$(BIN)/python benchmarks/endurance.py

bench-forecasts: .venv/with-bench
	$(BIN)/python benchmarks/forecasts.py

bench-keys: setup
	$(BIN)/python benchmarks/keys.py

bench-service: .venv/with-serve .venv/with-kafka
	$(BIN)/python benchmarks/service.py

bench-spark: .venv/with-spark
	$(BIN)/python benchmarks/spark.py

.venv/built: pyproject.toml setup.py $(COMPILED)
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	touch $@

# An extra's packages are named one by one, as installing `.[extra]` would compile us again.
.venv/with-%: .venv/built
	$(BIN)/python -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
		print(*project['optional-dependencies']['$*'], sep='\n')" > $@.txt
	$(BIN)/pip install --quiet --disable-pip-version-check --requirement $@.txt
	touch $@
