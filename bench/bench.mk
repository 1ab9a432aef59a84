# Benchmarks. Each prints Markdown tables and saves them under target/bench/, in a folder a server.
#
#   make baseline && make bench SERVER=/usr/local/bin/valkey-server BASELINE=target/baseline
#   make bench SECTIONS="size commands" ENTRIES=500000
#   make bench-scale SCALE=1000000000

SERVER ?= $(NGRAM_SERVER)
BENCH_OUTPUT ?= $(TARGET)/bench
# Built by bench/make-corpora on first use.
CORPORA ?= $(TARGET)/corpora
# Built by bench/build-kenlm on first use.
KENLM ?= $(TARGET)/kenlm
# A folder with the module and the tool of an earlier build, to measure beside this one.
BASELINE ?=
# What `make baseline` builds into target/baseline. The targets that name the baseline are stated against this commit.
BASELINE_COMMIT ?= dab4611
# `ngram-bench --help` lists the sections. Empty runs them all.
SECTIONS ?=
# A cap on entries, for a quick look.
ENTRIES ?=
# The slowest peers and HASHES are timed on one part in so many (16). 1 gives them everything.
PARTS ?=
# The entries of each of bench-scale's tables, between commas (10000000,90000000,1000000000).
SCALE ?=

BENCH = "$(RELEASE)/ngram-bench" --server "$(SERVER)" --module "$(RELEASE)/$(MODULE)" \
	--tool "$(RELEASE)/ngram" --python "$(PYTHON)" --output "$(BENCH_OUTPUT)" \
	$(if $(BASELINE),--baseline "$(BASELINE)") $(if $(ENTRIES),--entries $(ENTRIES))

.PHONY: bench bench-scale bench-build corpora kenlm baseline

bench: bench-build corpora $(TARGET)/packages $(if $(filter model frozen decoding,$(or $(SECTIONS),model)),kenlm)
	$(BENCH) --corpora "$(CORPORA)" --kenlm "$(KENLM)" --packages "$(TARGET)/packages" \
		$(if $(PARTS),--parts $(PARTS)) $(SECTIONS)

bench-scale: bench-build
	$(BENCH) $(if $(SCALE),--scale $(SCALE)) scale

bench-build: build setup-server venv
	@scripts/setup bench
	cargo build --release --locked --package ngram-bench

baseline: setup-build
	rm -rf "$(TARGET)/baseline" && mkdir -p "$(TARGET)/baseline/source"
	git archive $(BASELINE_COMMIT) | tar -x -C "$(TARGET)/baseline/source"
	cd "$(TARGET)/baseline/source" && cargo build --release --locked --target-dir target
	cd "$(TARGET)/baseline" && mv source/target/release/$(MODULE) source/target/release/ngram . && rm -rf source

kenlm: venv
	@scripts/setup kenlm
	PYTHON="$(PYTHON)" bench/build-kenlm "$(KENLM)"

# What only the peers need. It is apart from .venv, where hiredis would take the place of redis-py's own parser in every test.
$(TARGET)/packages: | venv
	$(PYTHON) -m pip install --quiet --disable-pip-version-check --target "$@" 'hiredis>=3.2,<4' pypinyin==0.55.0 'rjieba>=0.1,<0.3'

corpora: venv
	$(PYTHON) bench/make-corpora "$(CORPORA)"
