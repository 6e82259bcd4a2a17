# Each target makes the environment that it needs. PYTHON picks the interpreter.
PYTHON ?= python3
DEV := .venv/bin
GUARD = $(DEV)/python -m benches.guard $(if $(value BENCH),--bench "$$BENCH_PATTERN")
# It goes by the environment, so that a regex may hold quotes and dollars.
export BENCH_PATTERN := $(value BENCH)
PLATFORMS = oldest 3.12 3.13 3.14 3.14t arm
PEERS = oldest
SOURCES := $(shell find dynucb kernels tests -name '*.py')
# The tests start hundreds of interpreters, and each would compile the package again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo warm test test-avx2 test-hosts lint test-install targets targets-hosts bench clean
.PHONY: bench-quick bench-history docs peers targets-bandit test-platforms test-free-threads
.PHONY: targets-free-threads test-deployment peers-tables

demo: .venv-demo/ready
	.venv-demo/bin/dynucb demo

# Otherwise each process of the tests would compile the same kernels.
warm: .venv/ready
	$(DEV)/dynucb warmup

# Each core has a process, so BLAS gets no threads. The tests on Ray share one process and cluster.
test: warm
	OMP_NUM_THREADS=1 $(DEV)/pytest -q -n auto --dist worksteal -m "not ray"
	$(DEV)/pytest -q -m ray tests/distributed

# The kernels again, compiled for a processor without AVX-512.
test-avx2: .venv/ready
	NUMBA_CPU_NAME=haswell NUMBA_CPU_FEATURES="" $(DEV)/pytest -q tests/kernels tests/policies/test_oracle.py

# The adapters, with the hosts that are slow to install too: contextualbandits and obp.
test-hosts: .venv-hosts/ready
	.venv-hosts/bin/pytest -q tests/compat

# Also under PyInstaller, and on a read-only mount if bubblewrap is installed.
test-deployment: .venv-deployment/ready
	.venv-deployment/bin/pytest -q tests/deployment

# The README, threads, and each other's saved files, on Linux. It needs micromamba.
#   oldest        Python 3.11, with the lowest version of each dependency that pyproject.toml allows
#   3.12 to 3.14  that Python, with the latest versions
#   3.14t         free-threaded Python 3.14
#   arm           Python 3.11 on a Neoverse N1, emulated on x86-64. It is by far the slowest.
test-platforms:
	$(MAKE) $(PLATFORMS:%=test-on-%) PEERS="$(PLATFORMS)"

# One of them, such as test-on-3.14t. It loads its own files, and those of PEERS.
test-on-%: build/platforms/%/expected.json $(PEERS:%=build/platforms/%/expected.json)
	DYNUCB_TEST_PLATFORM=$* DYNUCB_TEST_FILES="$(^D)" \
		.venv-platforms/$*/python -m pytest -q -p no:cacheprovider tests/platforms

# The other tests of threads and forks, without a GIL.
test-free-threads: .venv-platforms/3.14t/python
	$< -m pytest -q tests/serving/test_threads.py tests/serving/test_forks.py \
		tests/policies/test_jobs.py tests/bandit/test_serving.py tests/recommender/test_serving.py

.PRECIOUS: build/platforms/%/expected.json .venv-platforms/%/python
build/platforms/%/expected.json: .venv-platforms/%/python $(SOURCES)
	rm -rf $(@D)
	$< -m tests.platforms.write $(@D)

lint: .venv/ready
	$(DEV)/ruff check .
	$(DEV)/ruff format --check .
	$(DEV)/mypy

# The pages and the API reference, in build/docs. A broken link or a missing name fails.
# Ruff has to be on the path, to lay out the signatures.
docs: .venv/ready
	PATH="$(CURDIR)/$(DEV):$$PATH" mkdocs build --config-file docs/site/mkdocs.yml

# A wheel and a git URL of the last commit, each installed outside the checkout.
test-install:
	PYTHON=$(PYTHON) bash .ci/install

# The figures of docs/explanation/performance.md. DATA is the folder that holds LastFM and Delicious.
targets: .venv/ready
	$(DEV)/python -m benches.targets $(if $(DATA),--data $(DATA))

# The figures of docs/explanation/bandit.md. TABLES is a folder of CSV files whose last column is the label.
targets-bandit: .venv-peers/ready
	.venv-peers/bin/python -m benches.bandit $(if $(TABLES),--tables $(TABLES))

# The figures of docs/reference/other-libraries.md.
targets-hosts: .venv-hosts/ready
	.venv-hosts/bin/python -m benches.targets --only compat

# Two threads on separate policies, without a GIL.
targets-free-threads: .venv-platforms/3.14t/python
	$< -m benches.targets --only free-threads

# The tables and the chart against other libraries, written into docs/explanation/performance.md and recommender.md.
peers: .venv-peers/ready
	.venv-peers/bin/python -m benches.peers

# The README's picture. TABLES is as for targets-bandit.
peers-tables: .venv-peers/ready
	.venv-peers/bin/python -m benches.peers.tables $(TABLES)

# The checkout against main, or against BASE. It fails on a regression. BENCH=regex picks a subset.
bench: .venv/ready
	$(GUARD) compare $(if $(BASE),--base '$(BASE)')

# Each benchmark once. It fails if one raises.
bench-quick: warm
	$(GUARD) quick

# Add main's tip, or a range of COMMITS, to the history, and draw it.
bench-history: .venv/ready
	$(GUARD) history $(if $(COMMITS),--commits '$(COMMITS)')

clean:
	rm -rf .venv .venv-* benches/.asv build dist *.egg-info

.venv-demo/ready: pyproject.toml
	$(PYTHON) -m venv .venv-demo
	.venv-demo/bin/pip install --quiet --editable .
	touch $@

# contextualbandits needs a C compiler. obp needs PyTorch, and its later releases Python 3.10.
.venv-hosts/ready: pyproject.toml
	$(PYTHON) -m venv .venv-hosts
	.venv-hosts/bin/pip install --quiet --editable ".[dev]" contextualbandits==0.3.30 obp==0.4.1 torch==2.13.0
	touch $@

# obp asks for Python 3.10 and for old releases of what the others need. Its LinUCB runs without.
.venv-peers/ready: pyproject.toml
	$(PYTHON) -m venv .venv-peers
	.venv-peers/bin/pip install --quiet --editable ".[plot]" mabwiser==2.7.4 contextualbandits==0.3.30 \
		vowpalwabbit==9.11.9 river==0.27.0 coba==8.1.0 bayesianbandits==1.5.0 gittins==2.0.1 \
		faiss-cpu==1.16.1 pandas gymnasium torch==2.13.0 tqdm pyyaml
	.venv-peers/bin/pip install --quiet --no-deps --ignore-requires-python obp==0.5.7
	touch $@

.venv-deployment/ready: pyproject.toml
	$(PYTHON) -m venv .venv-deployment
	.venv-deployment/bin/pip install --quiet --editable . pytest pandas "gunicorn>=27" pyinstaller "setuptools>=70.1"
	touch $@

.venv-platforms/%/python: pyproject.toml .ci/platform
	bash .ci/platform $* $(@D)

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(DEV)/pip install --quiet --editable ".[dev]"
	touch $@
