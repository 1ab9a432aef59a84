PREFIX ?= /usr/local
# The server that the demo, the tests and the benchmarks start.
export NGRAM_SERVER ?= redis-server
PYTEST_ARGS ?=
# Tests mostly wait for servers, so they run on more workers than a small machine has cores.
TEST_WORKERS ?= 3

RELEASE := $(or $(CARGO_TARGET_DIR),target)/release
MODULE := libngram.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
PYTHON := .venv/bin/python
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
BUNDLE := ngram-$(VERSION)-$(shell uname -sm | tr 'A-Z ' 'a-z-')

.PHONY: build demo test test-unit test-integration lint format install uninstall dist wheel clean
.PHONY: setup-build setup-server venv

build: setup-build
	cargo build --release --locked

demo: build setup-server
	@demo/run "$(RELEASE)/$(MODULE)" "$(RELEASE)/ngram"

test: test-unit test-integration

# The module itself allocates through the server, so only the integration tests can run it.
test-unit: setup-build
	cargo test --profile checked --locked --package ngram-store
	cargo test --release --locked --workspace --exclude ngram --exclude ngram-store

test-integration: build setup-server venv
	@scripts/setup tests
	$(PYTHON) -m pytest -n $(TEST_WORKERS) --dist loadfile $(PYTEST_ARGS)

lint: setup-build venv
	cargo fmt --all --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy python/src bench/make-corpora $(wildcard bench/*.py)

format: venv
	cargo fmt --all
	$(PYTHON) -m ruff format

# Lays out an installation under $(1), whose example configuration loads the module from $(2).
define lay_out
	install -d "$(1)/bin" "$(1)/lib/ngram" "$(1)/share/doc/ngram/docs"
	install -m 755 "$(RELEASE)/ngram" "$(1)/bin/"
	install -m 755 "$(RELEASE)/$(MODULE)" "$(1)/lib/ngram/"
	install -m 644 README.md LICENSE "$(1)/share/doc/ngram/"
	install -m 644 docs/*.* "$(1)/share/doc/ngram/docs/"
	{ sed '/^loadmodule /,$$d' redis.conf.example; \
	  printf 'loadmodule "%s"\n' "$(2)/lib/ngram/$(MODULE)"; \
	  sed '1,/^loadmodule /d' redis.conf.example; } > "$(1)/share/doc/ngram/redis.conf.example"
endef

# Under sudo there is usually no cargo, so `make build && sudo make install` installs what was built.
install: $(if $(shell command -v cargo),build)
	$(call lay_out,$(DESTDIR)$(prefix),$(prefix))

uninstall:
	rm -rf "$(DESTDIR)$(prefix)/bin/ngram" "$(DESTDIR)$(prefix)/lib/ngram" "$(DESTDIR)$(prefix)/share/doc/ngram"

# Not every shell expands the tilde in PREFIX=~/.local, and a server needs an absolute path.
install uninstall: prefix = $(if $(filter /%,$(firstword $(home_expanded))),,$(CURDIR)/)$(home_expanded)
install uninstall: home_expanded = $(patsubst ~/%,$(HOME)/%,$(PREFIX))

dist: build
	rm -rf dist/$(BUNDLE)
	$(call lay_out,dist/$(BUNDLE),/usr/local)
	tar -C dist --owner=0 --group=0 -czf dist/$(BUNDLE).tar.gz $(BUNDLE)
	rm -rf dist/$(BUNDLE)

wheel: venv
	$(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir dist ./python

clean:
	cargo clean
	rm -rf dist .venv

setup-build:
	@scripts/setup build

setup-server:
	@scripts/setup server

venv: .venv/installed

.venv/installed: tests/requirements.txt tests/requirements-data.txt
	@scripts/setup python
	python3 -m venv .venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check -r tests/requirements.txt
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --no-deps --use-pep517 -r tests/requirements-data.txt
	touch $@

include bench/bench.mk
