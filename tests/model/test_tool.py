"""`ngram count --model`, `ngram score --perplexity` and `ngram export FILE.arpa`, with KenLM as the reader."""

import gzip
import itertools
import re

import kenlm
import pytest

from model.helpers import (
    both_tokens,
    build,
    chunks,
    create,
    digest,
    learn,
    lines,
    made_up_texts,
    marker_options,
    real_texts,
    scores,
    token_scores,
)
from model.reference import Reference, model_chunk, split

pytestmark = pytest.mark.once


@both_tokens
@pytest.mark.parametrize("order", [2, 5, 8])
def test_bulk_and_count_and_both_give_one_model(server, tokens, order):
    texts = made_up_texts(tokens, 2000) + real_texts(tokens, 0, 200)
    create(server, "counted", tokens, order, texts)
    build(server, "bulk", tokens, order, texts)
    build(server, "mixed", tokens, order, texts[::3])
    learn(server, "mixed", order, texts[1::3])
    build(server, "mixed", tokens, order, texts[2::3], "--add")
    build(server, "added", tokens, order, texts, "--add")
    for key in ["bulk", "mixed", "added"]:
        assert digest(server, key) == digest(server, "counted")
        assert scores(server, key, texts[:50]) == scores(server, "counted", texts[:50])


def test_a_build_that_spills_to_disk_gives_the_same_model(server):
    texts = real_texts("chars", 0, 8000)
    build(server, "roomy", "chars", 5, texts)
    build(server, "tight", "chars", 5, texts, "--memory", 16)
    assert digest(server, "tight") == digest(server, "roomy")


def test_a_file_as_windows_saves_it_gives_the_same_model(server, tmp_path):
    texts = real_texts("words", 0, 20)
    create(server, "clean", "words", 3, texts)
    for encoding in ["utf-8-sig", "utf-16"]:
        (tmp_path / "text").write_bytes("\r\n".join(texts).encode(encoding))
        server.tool("count", encoding, tmp_path / "text", "--tokens", "words", "--order", 3, "--model")
        assert digest(server, encoding) == digest(server, "clean")


def test_blank_lines_are_empty_sentences_and_the_user_is_told(server):
    assert "2 blank lines" in build(server, "m", "words", 3, ["a", "", " ", "b"]).stderr
    assert server("NGRAM.GET", "m", "<s> </s>") == 2
    assert "blank" not in build(server, "other", "words", 3, ["a", "b"]).stderr


@pytest.mark.parametrize("line", ["a <s> b", "</s>", "a <unk>", "x" * 1016], ids=lambda line: line[:8])
def test_a_line_that_count_would_refuse_is_a_bad_line(server, line):
    create(server, "m", "words", 3, ["a b"])
    before = digest(server, "m")
    outcome = build(server, "m", "words", 3, ["c d", line], "--add", check=False)
    assert outcome.code != 0
    assert "line 2" in outcome.stderr
    assert digest(server, "m") == before
    build(server, "skipped", "words", 3, [line, "a b"], "--skip-bad-lines")
    assert digest(server, "skipped") == before


def test_flags_that_do_not_suit_a_model_are_refused(server):
    create(server, "m", "words", 3, ["a b"])
    server.tool("count", "plain", "-", "--tokens", "words", "--order", 3, stdin="a b\n")
    before = server.digest()
    for command in [
        "count new - --tokens words --order 9 --model",
        "count new - --tokens words --order 1 --model",
        "count new - --tokens words --order 3 --model --min-count 2",
        "count new - --tokens words --order 3 --model --shards 2",
        "count new - --tokens words --order 3 --model --ids 10",
        "count new - --tokens words --order 3 --model --layout hashes",
        "count m - --order 4 --model --add",
        "count plain - --order 3 --model --add",
        "load m - --add",
        "prune m --min 2",
        "scale m 2",
        "score plain --perplexity",
    ]:
        outcome = server.tool(*command.split(), stdin="a\t1\n", check=False)
        assert outcome.code != 0, command
        assert "model" in outcome.stderr.lower(), command
    assert server.digest() == before


def test_merging_models_gives_the_model_of_all_their_text(server):
    texts = made_up_texts("words", 900)
    for key, share in [("all", texts), ("a", texts[:300]), ("b", texts[300:])]:
        create(server, key, "words", 4, share)
    server.tool("merge", "merged", "a", "b")
    assert digest(server, "merged") == digest(server, "all")


def test_perplexity_is_given_for_each_line_and_for_all(server):
    create(server, "m", "words", 3, made_up_texts("words", 300))
    texts = ["the a an", "the unknown word of the day", "a"]
    outcome = server.tool("score", "m", "--perplexity", stdin=lines(texts))
    each = [float(line.split("\t")[0]) for line in outcome.stdout.splitlines()]
    assert each == pytest.approx(scores(server, "m", texts, "PERPLEXITY"), rel=1e-3)
    overall = 10 ** (-sum(scores(server, "m", texts)) / 13)
    assert pytest.approx(overall, rel=1e-3) in [float(number) for number in re.findall(r"\d+\.\d+", outcome.stderr)]


def exported(server, key, path, *flags):
    server.tool("export", key, path, *flags)
    return kenlm.Model(str(path))


def assert_kenlm_agrees(peer, server, key, tokens, texts):
    for start, end in itertools.product([True, False], repeat=2):
        for text, ours in zip(texts, token_scores(server, key, texts, *marker_options(start, end)), strict=True):
            theirs = list(peer.full_scores(" ".join(split(tokens, text)), bos=start, eos=end))
            assert [score for _, score, _ in ours] == pytest.approx([score for score, _, _ in theirs], abs=1e-5)
            if key != "empty":
                assert [order for _, _, order in ours] == [0 if unknown else order for _, order, unknown in theirs]


@both_tokens
@pytest.mark.parametrize("order", [2, 3, 5])
def test_kenlm_loads_the_export_and_gives_our_scores(server, tmp_path, tokens, order):
    build(server, "m", tokens, order, real_texts(tokens, 0, 600) + made_up_texts(tokens, 300))
    peer = exported(server, "m", tmp_path / "m.arpa", "--memory", 16)
    held_out = [*real_texts(tokens, 590, 640), *made_up_texts(tokens, 50, seed=1), "a <unk> the"]
    assert_kenlm_agrees(peer, server, "m", tokens, held_out)


@both_tokens
@pytest.mark.parametrize(("key", "texts"), [("empty", []), ("blank", [""]), ("short", ["a", "b", "a"])])
def test_kenlm_loads_a_model_with_empty_orders(server, tmp_path, tokens, key, texts):
    create(server, key, tokens, 5, texts)
    assert_kenlm_agrees(exported(server, key, tmp_path / "m.arpa"), server, key, tokens, ["", "a", "a b c a b"])


def test_a_model_that_lacks_shorter_grams_is_not_exported(server, tmp_path):
    numbers = Reference("words", 3, ["a b c", "b c d"]).numbers()
    del numbers[b"d"], numbers[b"a b"]
    server("NGRAM.LOADCHUNK", "m", model_chunk("words", 3, numbers))
    assert server.tool("export", "m", tmp_path / "m.arpa", check=False).code == 1
    assert not (tmp_path / "m.arpa").exists()


def test_only_a_model_is_exported_as_arpa(server, tmp_path):
    create(server, "m", "words", 3, ["a b", "a c"])
    server.tool("export", "m", tmp_path / "m.arpa")
    server.tool("export", "m", tmp_path / "m.arpa.gz")
    assert gzip.decompress((tmp_path / "m.arpa.gz").read_bytes()) == (tmp_path / "m.arpa").read_bytes()

    server("NGRAM.CREATE", "plain", "TOKENS", "WORDS")
    server("NGRAM.LOADCHUNK", "plain", *chunks(server, "m"))
    assert "needs a model" in server.tool("export", "plain", tmp_path / "plain.arpa", check=False).stderr
    assert not (tmp_path / "plain.arpa").exists()
    assert server.tool("export", "m").raw == server.tool("export", "plain").raw
