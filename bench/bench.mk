# Benchmarks. Each prints Markdown tables and saves them under target/bench/, in a folder a server.
#
#   make bench SERVER=/usr/local/bin/valkey-server
#   make bench SECTIONS="size commands" ENTRIES=500000
#   make bench-scale SCALE=100000000

SERVER ?= $(NGRAM_SERVER)
BENCH_OUTPUT ?= $(dir $(RELEASE))bench
# Built by bench/make-corpora on first use.
CORPORA ?= $(dir $(RELEASE))corpora
# Any of: load size layouts commands ids patterns expiry published count language worst-calls.
# Empty runs them all.
SECTIONS ?=
# A cap on entries, for a quick look.
ENTRIES ?=
# The slowest peers and HASHES are timed on one part in so many (4). 1 gives them everything.
PARTS ?=
# The entries of bench-scale's largest table (a billion).
SCALE ?=

BENCH = "$(RELEASE)/ngram-bench" --server "$(SERVER)" --module "$(RELEASE)/$(MODULE)" \
	--tool "$(RELEASE)/ngram" --python "$(PYTHON)" --output "$(BENCH_OUTPUT)" \
	$(if $(ENTRIES),--entries $(ENTRIES))

.PHONY: bench bench-scale bench-build corpora

bench: bench-build corpora
	$(BENCH) --corpora "$(CORPORA)" $(if $(PARTS),--parts $(PARTS)) $(SECTIONS)

bench-scale: bench-build
	$(BENCH) $(if $(SCALE),--scale $(SCALE)) scale

bench-build: build setup-server venv
	cargo build --release --locked --package ngram-bench

corpora: venv
	$(PYTHON) bench/make-corpora "$(CORPORA)"
