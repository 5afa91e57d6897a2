# Each target makes the virtual environment and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
export PATH := $(abspath $(VENV))/bin:$(PATH)
SUBMIT = spark-submit --master "local[*]"

.PHONY: demo test lint java

demo: java $(VENV)/.has-base
	$(VENV)/bin/ssmil data posts --output demo/data --overwrite
	$(SUBMIT) jobs/train_sssm.py --input demo/data/posts.csv --labels demo/data/labels.csv \
		--output demo/model --overwrite
	$(VENV)/bin/ssmil predict --model demo/model --input demo/data/posts.csv \
		--output demo/users.csv --show 5 --overwrite
	$(VENV)/bin/ssmil report --model demo/model --input demo/data/posts.csv \
		--labels demo/data/labels.csv --key-file demo/pseudonym.key --output demo/report.html --overwrite

test: java $(VENV)/.has-test
	$(VENV)/bin/pytest --numprocesses 2 --dist loadgroup

lint: $(VENV)/.has-test $(VENV)/.has-lint
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

java:
	@"$${JAVA_HOME:+$$JAVA_HOME/bin/}java" -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || \
		{ echo 'Java 17 or later is needed: `apt install openjdk-17-jre-headless` or `brew install openjdk@17`'; exit 1; }

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: pyproject.toml | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet --editable ".$(if $(filter base,$*),,[$*])"
	@touch $@
