"""`ngram freeze`, against the formulas written a second time. The benchmark sets it beside `lmplz` itself."""

import math
import random
import subprocess
from collections import defaultdict

import pytest

from cli.helpers import Proxy, as_json, is_swap, refusal
from frozen.helpers import Arpa, assert_scores_as_kenlm, exported
from model.helpers import both_tokens, build, create, digest, lines, made_up_texts, real_texts, scores, token_scores
from model.reference import Reference
from module.helpers import info


class Pruned(Reference):
    """A pruned gram leaves all of its adjusted count to the order below."""

    def __init__(self, tokens, order, texts, thresholds):
        super().__init__(tokens, order, texts)
        thresholds = thresholds + thresholds[-1:] * order
        markers = [(self.start,), (self.end,)]
        self.counts = {g: n for g, n in self.counts.items() if n > thresholds[len(g) - 1] or g in markers}
        self.vocabulary = [token for token in self.vocabulary if (token,) in self.counts]
        self.sums = defaultdict(lambda: (0, 0))
        for gram, adjusted in self.adjusted.items():
            total, freed = self.sums[gram[:-1]]
            discount = self.discounts[len(gram)][min(adjusted, 3)] if gram in self.counts else adjusted
            self.sums[gram[:-1]] = total + adjusted, freed + discount
        self.adjusted = {gram: adjusted for gram, adjusted in self.adjusted.items() if gram in self.counts}

    def _context(self, context):
        return self.sums[context]


def assert_sums_to_one(arpa):
    contexts = [gram for gram in arpa.grams if len(gram) < arpa.order and gram[-1] != "</s>"]
    for context in [(), *random.Random(1).sample(contexts, min(150, len(contexts)))]:
        assert arpa.sum_after(context) == pytest.approx(1, abs=1e-5), context


@both_tokens
@pytest.mark.parametrize(
    ("order", "thresholds"), [(2, [0]), (3, [0, 0, 1]), (4, [0, 1]), (5, [6, 6, 9]), (8, [0, 0, 2]), (3, [9999])]
)
def test_pruning_by_counts(server, tokens, order, thresholds):
    texts = made_up_texts(tokens, 600)
    create(server, "live", tokens, order, texts)
    server.tool("freeze", "m", "live", "--prune", ",".join(map(str, thresholds)))
    reference, held_out = (
        Pruned(tokens, order, texts, thresholds),
        [*texts[:20], *made_up_texts(tokens, 40, seed=1), "?"],
    )
    assert info(server, "m")["entries"] == len(reference.counts) + 1
    for text, found in zip(held_out, token_scores(server, "m", held_out), strict=True):
        expected = reference.score(text)
        assert [row[2] for row in found] == [row[2] for row in expected]
        assert [row[1] for row in found] == pytest.approx([row[1] for row in expected], abs=5e-6)
    assert_sums_to_one(Arpa.parse(exported(server, "m")))


@pytest.mark.parametrize("texts", [[], [""], ["The otter. It swims!"]])
@pytest.mark.parametrize("flags", [[], ["--entries", 1000]])
def test_a_tiny_model_keeps_its_scores_and_its_preparation(server, texts, flags):
    server("NGRAM.CREATE", "live", "TOKENS", "WORDS", "MODEL", 3, "LOWERCASE", "BREAKPUNCTUATION")
    for text in texts:
        server("NGRAM.COUNT", "live", 3, text)
    server.tool("freeze", "m", "live", *flags)
    asked = ["", "the OTTER, swims", "heron"]
    assert scores(server, "m", asked) == pytest.approx(scores(server, "live", asked), abs=1e-5)


def losses(arpa, counts):
    """How far the relative entropy rises without each gram, summed over the whole vocabulary."""
    vocabulary = [gram for gram in arpa.grams if len(gram) == 1 and gram != ("<s>",)]
    for gram in [gram for gram in arpa.grams if len(gram) > 1]:
        context = gram[:-1]
        old, lower = ({w: 10 ** arpa.log10(start + w)[0] for w in vocabulary} for start in (context, context[1:]))
        backed_off = [w for w in vocabulary if context + w not in arpa.grams or context + w == gram]
        backoff = sum(old[w] for w in backed_off) / sum(lower[w] for w in backed_off)
        yield gram, counts[context] * sum(old[w] * math.log(old[w] / (backoff * lower[w])) for w in backed_off)


@pytest.mark.parametrize("order", [2, 4])
def test_entries_keeps_the_grams_whose_loss_is_highest(server, order):
    texts = made_up_texts("words", 250)
    create(server, "live", "words", order, texts)
    whole = Arpa.parse(exported(server, "live"))
    worth = defaultdict(float)
    for gram, loss in losses(whole, Reference("words", order, texts).counts):
        for part in {gram[a:b] for a in range(order) for b in range(a + 2, len(gram) + 1)}:
            worth[part] = max(worth[part], loss * 0.6 ** (len(gram) - 1))
    unigrams = len(whole.grams) - len(worth)
    for entries in [unigrams, unigrams + 1, unigrams + 60, len(whole.grams) * 2 // 3, len(whole.grams)]:
        assert as_json(server, "freeze", "m", "live", "--entries", entries, "--replace")["entries"] == entries
        kept = Arpa.parse(exported(server, "m"))
        assert all(gram[1:] in kept.grams and gram[:-1] in kept.grams for gram in kept.grams if len(gram) > 1)
        assert [log10 for log10, _ in kept.grams.values()] == pytest.approx(
            [whole.grams[g][0] for g in kept.grams], abs=1e-6
        )
        least_kept = min((worth[gram] for gram in kept.grams if len(gram) > 1), default=math.inf)
        # Losses are compared in steps of 0.4%.
        assert all(worth[gram] <= least_kept * 1.005 for gram in whole.grams.keys() - kept.grams.keys())
        assert_sums_to_one(kept)


@pytest.mark.once
@both_tokens
def test_real_text_is_pruned_better_than_by_irstlm_and_kenlm_loads_it(server, tokens, tmp_path):
    build(server, "live", tokens, 4, real_texts(tokens, 0, 4000))
    server.tool("export", "live", tmp_path / "whole.arpa")
    pruning = ["irstlm", "prune-lm", "--threshold=3e-6", "whole.arpa", "theirs.arpa"]
    subprocess.run(pruning, cwd=tmp_path, check=True, capture_output=True)
    entries = as_json(server, "load", "theirs", tmp_path / "theirs.arpa", "--tokens", tokens)["entries"]
    assert entries < info(server, "live")["entries"] / 3
    server.tool("freeze", "ours", "live", "--entries", entries)
    server.tool("freeze", "spilled", "live", "--entries", entries, "--memory", 16)
    assert digest(server, "spilled") == digest(server, "ours")
    held_out = real_texts(tokens, 4000, 4400)
    assert sum(scores(server, "ours", held_out)) > sum(scores(server, "theirs", held_out))
    server.tool("export", "ours", tmp_path / "ours.arpa")
    spaced = held_out if tokens == "words" else list(map(" ".join, held_out))
    assert_scores_as_kenlm(tmp_path / "ours.arpa", server, "ours", spaced)


def test_refusals(server):
    create(server, "live", "words", 3, ["a b c"])
    server.tool("freeze", "m", "live")
    server.tool("load", "counts", "-", stdin="a\t1\n")
    for args, cause in [
        ("new m", "needs the counts of a live model"),
        ("new counts", "needs the counts of a live model"),
        ("new missing", "missing"),
        ("m live", "already exists; use --replace"),
        ("new live --prune 0,2,1", "cannot fall"),
        ("new live --prune 0,0,1,1", "order is 3"),
        ("new live --entries 5", "the model has 6"),
    ]:
        assert cause in refusal(server, "freeze", *args.split())
    assert sorted(server("KEYS", "*")) == [b"counts", b"live", b"m"]


def test_a_model_is_frozen_in_place_only_if_it_has_learnt_nothing_meanwhile(server):
    server.tool("count", "m", "-", "--tokens", "words", "--order", 2, "--model", stdin=lines(["a b"]))
    with Proxy(server, is_swap, lambda _: server("NGRAM.COUNT", "m", 2, "c")) as proxy:
        refusal(proxy, "freeze", "m", "m", "--replace")
    assert server("NGRAM.GET", "m", "c") == 1
    server.tool("freeze", "m", "m", "--replace")
    assert info(server, "m")["frozen"] == 1
