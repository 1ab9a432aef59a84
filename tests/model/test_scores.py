"""A model's scores are those of the formulas, and are probabilities."""

import itertools
import math
import random

import pytest

from model.helpers import (
    assert_scores_as,
    both_tokens,
    create,
    learn,
    made_up_texts,
    real_texts,
    scores,
    token_scores,
)
from model.reference import Reference, split


@both_tokens
@pytest.mark.parametrize("order", [2, 3, 5, 8])
def test_scores_follow_the_formulas(server, tokens, order):
    texts = made_up_texts(tokens, 600)
    create(server, "m", tokens, order, texts)
    reference = Reference(tokens, order, texts)
    held_out = [*made_up_texts(tokens, 40, seed=1), *texts[:10], "", "the 未 <unk> a 的", "x" * 2000 + " the"]
    for start, end in itertools.product([True, False], repeat=2):
        assert_scores_as(reference, server, "m", held_out, start, end)


@pytest.mark.once
@both_tokens
def test_real_text_has_estimated_discounts_and_follows_the_formulas(server, tokens):
    texts = real_texts(tokens, 0, 400)
    create(server, "m", tokens, 4, texts)
    reference = Reference(tokens, 4, texts)
    assert all(discounts[1] != 0.5 for discounts in reference.discounts.values())
    assert_scores_as(reference, server, "m", real_texts(tokens, 390, 440))


@both_tokens
def test_each_sentence_leaves_the_model_of_all_the_text_so_far(server, tokens):
    texts = made_up_texts(tokens, 25)
    create(server, "m", tokens, 3)
    for learnt in range(len(texts)):
        assert_scores_as(Reference(tokens, 3, texts[:learnt]), server, "m", texts[:6])
        learn(server, "m", 3, [texts[learnt]])


@both_tokens
@pytest.mark.parametrize("size", [0, 1, 20, 1500])
def test_probabilities_sum_to_one_after_any_context(server, tokens, size):
    texts = made_up_texts(tokens, size)
    create(server, "m", tokens, 4, texts)
    vocabulary = sorted({token for text in texts for token in split(tokens, text)})
    rng = random.Random(size)
    for text in [*made_up_texts(tokens, 20, seed=2), *texts[:10], "未 the"]:
        context, options = " ".join(split(tokens, text)[: rng.randrange(5)]), rng.choice([[], ["NOSTART"]])
        continued = [f"{context} {token}" for token in [*vocabulary, "未"]]
        shares = [reply[-1][1] for reply in token_scores(server, "m", continued, *options, "NOEND")]
        shares.append(token_scores(server, "m", [context], *options)[0][-1][1])
        assert math.fsum(10**share for share in shares) == pytest.approx(1, abs=1e-12)


def test_a_score_is_the_sum_and_a_perplexity_the_inverse_geometric_mean(server):
    create(server, "m", "words", 3, made_up_texts("words", 200))
    texts = ["the a an", "the unknown", ""]
    for options in [[], ["NOSTART"], ["NOEND"]]:
        each = [[score for _, score, _ in reply] for reply in token_scores(server, "m", texts, *options)]
        assert scores(server, "m", texts, *options) == pytest.approx([sum(found) for found in each])
        perplexities = [10 ** (-sum(found) / len(found)) if found else 1 for found in each]
        assert scores(server, "m", texts, "PERPLEXITY", *options) == pytest.approx(perplexities)


def test_a_model_of_characters_passes_over_whitespace(server):
    create(server, "m", "chars", 3, ["北 京\t大学\n"])
    assert server("NGRAM.MGET", "m", "北京大", "\x02北", "学\x03", " ") == [1, 1, 1, None]
    assert scores(server, "m", [" 北京 大 学"]) == scores(server, "m", ["北京大学"])


def test_a_discount_of_zero_gives_the_least_score_rather_than_infinity(server):
    # The bigrams' t1 to t3 are 6, 3 and 4, so D2 is 0, and all that follows `g` was seen twice.
    create(server, "m", "words", 2, ["a b c d e", *["f g"] * 2, *["h i j"] * 3])
    assert token_scores(server, "m", ["g a"], "NOEND")[0][-1] == ("a", -99, 1)
    assert math.isfinite(scores(server, "m", ["g a"], "PERPLEXITY")[0])
