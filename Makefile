UV := $(or $(shell command -v uv),.uv/bin/uv)
RUN := $(UV) run --quiet
# pyenv hides the versions that are not selected, so show them to uv.
PYENV_BINS := $(subst $() ,,$(addprefix :,$(wildcard $(shell pyenv root 2>/dev/null)/versions/3.*/bin)))

.PHONY: study test test-lowest lint validate bench reports

study: .venv/pyvenv.cfg
	$(RUN) bayeslogit study

test: .venv/pyvenv.cfg
	$(RUN) pytest -q -n 2 --dist loadfile

# The oldest Python and the oldest version of each dependency that pyproject.toml allows.
test-lowest: | $(UV)
	PATH="$$PATH$(PYENV_BINS)" $(UV) venv --quiet --clear --python 3.12 .venv-lowest
	$(UV) pip install --quiet --python .venv-lowest --resolution lowest-direct \
		--editable ".[dask,sklearn]" --group dev
	PATH="$(CURDIR)/.venv-lowest/bin:$$PATH" pytest -q -n 2 --dist loadfile

lint: .venv/pyvenv.cfg
	$(RUN) ruff check .
	$(RUN) ruff format --check .
	$(RUN) mypy
	$(RUN) lint-imports

validate: .venv/pyvenv.cfg
	$(RUN) pytest -q -n 2 --long

bench: .venv/pyvenv.cfg
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE -u PYTHONDONTWRITEBYTECODE \
		$(RUN) --group bench python -m benchmarks $(ONLY)

reports: study
	$(RUN) bayeslogit fit examples/penguins.csv \
		"sex ~ bill_length_mm + bill_depth_mm + flipper_length_mm + island" \
		--event male --seed 1 --check --report reports/penguins.html
	$(RUN) python examples/figures.py docs/images/penguins.png

.venv/pyvenv.cfg: | $(UV)
	@PATH="$$PATH$(PYENV_BINS)" $(UV) venv --quiet --python '>=3.12' 2>/dev/null || \
	{ echo "bayeslogit needs Python 3.12 or newer and found none: install one, then run make again." >&2; exit 1; }

.uv/bin/uv:
	python3 -m pip install --quiet --disable-pip-version-check --target .uv uv
