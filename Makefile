PREFIX ?= /usr/local
# The server that the demo, the tests and the benchmarks start.
export NGRAM_SERVER ?= redis-server
PYTEST_ARGS ?=
CARGO_TEST_ARGS ?=
# Tests mostly wait for servers, so they run on more workers than a small machine has cores.
TEST_WORKERS ?= 3

TARGET := $(or $(CARGO_TARGET_DIR),target)
RELEASE := $(TARGET)/release
MODULE := libngram.$(if $(filter Darwin,$(shell uname -s)),dylib,so)
PYTHON := .venv/bin/python
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
CROSS := $(TARGET)/cross
AARCH64 := aarch64-unknown-linux-gnu
# The platforms of `make dist`. `native` is one more, for this machine alone, which needs no cross compiler.
PLATFORMS ?= linux-x86_64 linux-aarch64 linux-x86_64-musl
FUZZ_SECONDS ?= 10
FUZZ := --manifest-path crates/store/fuzz/Cargo.toml
RACE_TESTS ?= --lib concurrent
EMULATED_TESTS := $(addprefix tests/module/test_,against_hash.py chunks.py entries.py language.py persistence.py \
	rankings.py) tests/model/test_scores.py

.PHONY: build demo test test-unit test-integration lint format install uninstall dist wheel clean
.PHONY: fuzz test-races test-dist test-aarch64 test-aarch64-store test-aarch64-server lint-aarch64 dist-native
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

# The store's concurrent tests under ThreadSanitizer. It must see inside the standard library, so cargo builds that too.
test-races: sanitized = rust=$$(scripts/conda-rust) && PATH="$$rust:$$PATH" RUSTC_BOOTSTRAP=1 RUSTFLAGS=-Zsanitizer=thread \
	cargo test -Zbuild-std --target x86_64-unknown-linux-gnu --target-dir "$(TARGET)/races" \
	--profile checked --locked --package ngram-store $(RACE_TESTS)
test-races: setup-build
	@$(sanitized) -- --list | grep ': test$$' || { echo "Found no tests for '$(RACE_TESTS)'." >&2; exit 1; }
	export TSAN_OPTIONS="suppressions='$(CURDIR)/crates/store/tsan-suppressions.txt'" && $(sanitized)

# The flags tell libFuzzer which branches an input takes. Naming the target keeps them from build scripts.
fuzz: coverage = -Cpasses=sancov-module \
	$(addprefix -Cllvm-args=-sanitizer-coverage-,level=4 inline-8bit-counters pc-table)
fuzz: host = $(shell rustc -vV | sed -n 's/^host: //p')
fuzz: setup-build
	@scripts/setup fuzz
	RUSTFLAGS="$(coverage)" cargo build $(FUZZ) --release --locked --target $(host) --target-dir "$(TARGET)/fuzz"
	for name in chunk image operations; do \
		mkdir -p "$(TARGET)/fuzz/corpus/$$name" && "$(TARGET)/fuzz/$(host)/release/$$name" "$(TARGET)/fuzz/corpus/$$name" \
			-seed=1 -max_total_time=$(FUZZ_SECONDS) -len_control=0 -max_len=1024 -verbosity=0 -print_funcs=0 -print_final_stats=1 \
			-artifact_prefix="$(TARGET)/fuzz/$$name-" || exit 1; \
	done

# Runs the tarballs and wheels that `make dist` made: on glibc 2.17, under qemu-user and on musl.
test-dist: venv
	$(PYTHON) -m pytest tests/install/tarballs.py $(PYTEST_ARGS)

test-aarch64: test-aarch64-store test-aarch64-server

test-aarch64-store: setup-build
	scripts/cross $(AARCH64) test --profile checked --locked --package ngram-store $(CARGO_TEST_ARGS)

# A real server for aarch64, under qemu-user, takes the tests that need neither the tool nor a C compiler for it.
test-aarch64-server: setup-build venv
	scripts/cross $(AARCH64) build --release --locked
	root=$$(scripts/aarch64-root) && NGRAM_SERVER="$$root/redis-server" CARGO_TARGET_DIR="$(CROSS)/$(AARCH64)" \
		$(PYTHON) -m pytest -n $(TEST_WORKERS) --dist loadfile $(EMULATED_TESTS) $(PYTEST_ARGS)

lint-aarch64: setup-build
	scripts/cross $(AARCH64) clippy --profile checked --locked --package ngram-store --all-targets -- -D warnings

lint: setup-build venv
	@scripts/setup lint
	shellcheck scripts/* .ci/run bench/build-kenlm demo/run
	cargo fmt --all --check
	cargo fmt $(FUZZ) --check
	cargo clippy --release --locked --workspace --all-targets -- -D warnings
	cargo clippy $(FUZZ) --release --locked --target-dir "$(TARGET)/fuzz" -- -D warnings
	$(PYTHON) -m ruff check
	$(PYTHON) -m ruff format --check
	$(PYTHON) -m mypy python/src bench/make-corpora $(wildcard bench/*.py)

format: venv
	cargo fmt --all
	cargo fmt $(FUZZ)
	$(PYTHON) -m ruff format

# Lays out an installation under $(1), of what was built in $(3). Its example configuration loads the module from $(2).
define lay_out
	install -d "$(1)/bin" "$(1)/lib/ngram" "$(1)/share/doc/ngram/docs"
	install -m 755 "$(3)/ngram" "$(1)/bin/"
	install -m 755 "$(3)/$(MODULE)" "$(1)/lib/ngram/"
	install -m 644 README.md CHANGELOG.md LICENSE "$(1)/share/doc/ngram/"
	install -m 644 docs/*.* "$(1)/share/doc/ngram/docs/"
	{ sed '/^loadmodule /,$$d' redis.conf.example; \
	  printf 'loadmodule "%s"\n' "$(2)/lib/ngram/$(MODULE)"; \
	  sed '1,/^loadmodule /d' redis.conf.example; } > "$(1)/share/doc/ngram/redis.conf.example"
endef

# Under sudo there is usually no cargo, so `make build && sudo make install` installs what was built.
install: $(if $(shell command -v cargo),build)
	$(call lay_out,$(DESTDIR)$(prefix),$(prefix),$(RELEASE))

uninstall:
	rm -rf "$(DESTDIR)$(prefix)/bin/ngram" "$(DESTDIR)$(prefix)/lib/ngram" "$(DESTDIR)$(prefix)/share/doc/ngram"

# Not every shell expands the tilde in PREFIX=~/.local, and a server needs an absolute path.
install uninstall: prefix = $(if $(filter /%,$(firstword $(home_expanded))),,$(CURDIR)/)$(home_expanded)
install uninstall: home_expanded = $(patsubst ~/%,$(HOME)/%,$(PREFIX))

dist: $(addprefix dist-,$(PLATFORMS))

# Packs what was built in $(2) as the tarball of platform $(1).
define pack
	rm -rf dist/ngram-$(VERSION)-$(1)
	$(call lay_out,dist/ngram-$(VERSION)-$(1),/usr/local,$(2))
	tar -C dist --owner=0 --group=0 -czf dist/ngram-$(VERSION)-$(1).tar.gz ngram-$(VERSION)-$(1)
	rm -rf dist/ngram-$(VERSION)-$(1)
endef

dist-native: build venv
	$(call pack,$(shell uname -sm | tr 'A-Z ' 'a-z-')-native,$(RELEASE))
	PYTHON="$(PYTHON)" scripts/platform-wheel native "$(RELEASE)/ngram" "$(RELEASE)/$(MODULE)"

dist-linux-%: MODULE = libngram.so
dist-linux-%: target = $(subst -musl,,$*)-unknown-linux-$(if $(filter %-musl,$*),musl,gnu)
dist-linux-%: setup-build venv
	@scripts/setup dist
	scripts/cross $(target) build --release --locked
	scripts/check-portable $(if $(filter %-musl,$*),musl,glibc) "$(CROSS)/$(target)/release/$(MODULE)" \
		"$(CROSS)/$(target)/release/ngram"
	$(call pack,linux-$*,$(CROSS)/$(target)/release)
	PYTHON="$(PYTHON)" scripts/platform-wheel linux-$* "$(CROSS)/$(target)/release/ngram" "$(CROSS)/$(target)/release/$(MODULE)"

# The Python client alone.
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
