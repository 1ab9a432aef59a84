"""`ngram load` of ARPA files, as toolkits and editors write them."""

import gzip
import re
import subprocess

import pytest

from cli.helpers import as_json, keys, refusal
from frozen.helpers import TINY, Arpa, assert_scores_as, assert_scores_as_kenlm, exported, load, some_texts
from model.helpers import both_tokens, build, digest, lines, real_texts, scores
from module.helpers import info


def refused_file(server, text, *flags):
    cause = refusal(server, "load", "bad", "-", *flags, stdin=text)
    assert b"bad" not in keys(server)
    return cause


def test_a_small_file_by_hand(server):
    assert "8 lines of an ARPA model of order 2" in load(server, "m", TINY).stderr
    found = scores(server, "m", ["otter swims", "swims otter", "heron", "<unk>", ""])
    assert found == pytest.approx([-0.6, -1.5 - 0.625 - 1, -2.5 - 0.75, -2.5 - 0.75, -1.25], abs=1e-12)
    assert as_json(server, "info", "m")["frozen"] is True
    assert "frozen, order 2" in server.tool("info", "m").stdout


@both_tokens
@pytest.mark.parametrize("order", [1, 2, 3, 5, 8])
@pytest.mark.parametrize("seed", [0, 1])
def test_any_pruned_model_scores_by_the_definition(server, tokens, order, seed):
    arpa = Arpa.made_up(seed, order)
    load(server, "m", arpa.text(), "--tokens", tokens)
    for start, end in [(True, True), (False, False)]:
        assert_scores_as(arpa, server, "m", some_texts(seed), tokens, start, end)


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("without", [(), ("<unk>",)])
def test_missing_suffixes_and_unknown_words_are_scored_as_kenlm_does(server, tmp_path, seed, without):
    arpa = Arpa.made_up(seed, 3, sentences=80, without=without)
    assert any(gram[1:] not in arpa.grams for gram in arpa.grams if len(gram) == 3)
    (tmp_path / "m.arpa").write_text(arpa.text())
    outcome = server.tool("load", "m", tmp_path / "m.arpa")
    assert ("it has no <unk>" in outcome.stderr) == bool(without)
    assert_scores_as_kenlm(tmp_path / "m.arpa", server, "m", some_texts(seed))


@pytest.mark.parametrize(("marker", "option"), [("<s>", "NOSTART"), ("</s>", "NOEND")])
def test_a_missing_marker_is_an_unknown_token(server, marker, option):
    arpa = Arpa.made_up(1, 3, without=[marker])
    assert re.search(f"it has no {marker}.*{option}", load(server, "m", arpa.text()).stderr)
    assert_scores_as(arpa, server, "m", some_texts(1))


@pytest.mark.once
def test_irstlms_own_model_pruned_by_it(server, tmp_path):
    def irstlm(*args):
        subprocess.run(["irstlm", *args], cwd=tmp_path, check=True, capture_output=True)

    (tmp_path / "text").write_text(lines(f"<s> {text} </s>" for text in real_texts("words", 0, 1500)))
    irstlm("tlm", "-tr=text", "-n=3", "-lm=wb", "-o=whole.arpa")
    irstlm("prune-lm", "--threshold=1e-5", "whole.arpa", "pruned.arpa")
    for name in ["whole.arpa", "pruned.arpa"]:
        server.tool("load", name, tmp_path / name)
        assert_scores_as_kenlm(tmp_path / name, server, name, real_texts("words", 1400, 1600))
    irstlm("compile-lm", "pruned.arpa", "binary")
    assert "IRSTLM binary" in refused_file(server, (tmp_path / "binary").read_bytes())
    irstlm("compile-lm", "--text=yes", "binary", "converted.arpa")
    server.tool("load", "converted", tmp_path / "converted.arpa")
    assert_scores_as_kenlm(tmp_path / "converted.arpa", server, "converted", real_texts("words", 1400, 1600))


SPHINX_COMMENT = (
    "Beginning of data mark: \\data\\\nngram 1=nr\n\\1-grams:\np_1 wd_1 bo_wt_1\n" + "# a long licence\n" * 500
)
SAME = {
    "CRLF": TINY.replace("\n", "\r\n").encode(),
    "CR": TINY.replace("\n", "\r").encode(),
    "Notepad's UTF-8": TINY.replace("\n", "\r\n").encode("utf-8-sig"),
    "PowerShell's UTF-16": TINY.replace("\n", "\r\n").encode("utf-16"),
    "gzip": gzip.compress(TINY.encode()),
    "no last line end": TINY.rstrip(),
    "blank lines after the end": TINY + "\n \n",
    "no blank lines": TINY.replace("\n\n", "\n"),
    "spaces for tabs": TINY.replace("\t", "  "),
    "tabs between words": TINY.replace("otter swims", "otter\tswims"),
    "spaces at line ends": TINY.replace("\n", " \n"),
    "IRSTLM's padding": "\n" + TINY.replace("ngram 1=", "ngram  1=     "),
    "Sphinx's comments": SPHINX_COMMENT + TINY,
    "Sphinx's <UNK>": TINY.replace("<unk>", "<UNK>"),
    "exponents": TINY.replace("-0.125", "-1.25E-01"),
    "backoffs that nothing can use": TINY.replace("<s> otter", "<s> otter\t-0.7"),
    "lines out of order": TINY.replace("-2\t<unk>\n", "").replace("-0.125\n", "-0.125\n-2\t<unk>\n"),
}


@pytest.mark.parametrize("variant", SAME)
def test_a_file_as_it_is_really_saved(server, variant):
    load(server, "clean", TINY)
    load(server, "m", SAME[variant])
    assert digest(server, "m") == digest(server, "clean")


def test_numbers_at_their_limits(server):
    load(server, "m", TINY.replace("-0.1\t", "4.9e-08\t").replace("-0.2\t", "-inf\t").replace("-0.3\t", "-999\t"))
    assert list(map(float, server("NGRAM.MGET", "m", "<s> otter", "otter swims", "swims </s>"))) == [0, -250, -250]


def test_another_encoding(server):
    text = TINY.replace("otter", "河狸")
    assert "line 9: this is not valid UTF-8; name the file's encoding" in refused_file(server, text.encode("gbk"))
    load(server, "m", text.encode("gbk"), "--encoding", "gbk")
    assert scores(server, "m", ["河狸 swims"]) == pytest.approx([-0.6])


BAD = {
    "the header gives 4 1-grams, and the file has 5": TINY.replace("1=5", "1=4"),
    "line 17: the header gives 9 2-grams, and the file has 3": TINY.replace("2=3", "2=9"),
    "the header gives 2 3-grams, and the file has 0": TINY.replace("2=3", "2=3\nngram 3=2"),
    "missing from the header": TINY.replace("ngram 2=3\n", ""),
    "line 3: expected ngram 2=N": TINY.replace("2=3", "3=3"),
    "above 8": TINY.replace("2=3", "2=3" + "".join(f"\nngram {n}=0" for n in range(3, 10))),
    "more follows": TINY + TINY,
    "line 14: expected a log10 probability, 2 words": TINY.replace("otter swims", "otter"),
    "line 10: expected a log10 probability, 1 word": TINY.replace("-0.125", "nan"),
    "line 9: 0.5 is no log10": TINY.replace("-0.5\totter", "0.5\totter"),
    '"otter swims" has more than one line': TINY.replace("swims </s>", "otter swims"),
    '"a b" has more than one line': TINY.replace("2=3", "2=99").replace("-0.1\t<s> otter\n", "-1\ta b\n" * 97),
    '"heron swims" has a line, and "heron" has none': TINY.replace("otter swims", "heron swims"),
    '"otter dives" has a line, and "dives" has none': TINY.replace("otter swims", "otter dives"),
    "gram is 1106 bytes long": TINY.replace("otter swims", "otter " + "x" * 1100),
    "vertical tab": TINY.replace("otter swims", "otter sw\vims"),
    "IRSTLM's own format": "iARPA\n\n" + TINY,
    "a KenLM model in binary": b"mmap lm http://kheafield.com/code format version 5\n\0\0\0",
    "a Sphinx binary": b"Trie Language Model\x03\x63\x1b\x01\x00",
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_is_refused_with_its_cause(server, cause):
    assert cause in refused_file(server, BAD[cause])


def test_a_file_that_is_cut_anywhere_is_called_truncated(server):
    for end in range(TINY.index("\n\n"), len(TINY) - 1, 3):
        assert "truncated" in refused_file(server, TINY[:end]), TINY[:end]
    assert "truncated" in refused_file(server, gzip.compress(TINY.encode())[:-20])


def test_the_advice_on_a_wrong_header_works(server):
    text = TINY.replace("2=3", "2=9")
    load(server, "m", text.replace("ngram 2=9", refused_file(server, text).split("correct the header to ")[1]))
    assert info(server, "m")["entries"] == 8


def test_bad_lines_and_orphans_can_be_left_out(server):
    text = TINY.replace("otter swims", "heron swims").replace("-0.3\t", "oops\t")
    notes = load(server, "m", text, "--skip-bad-lines").stderr
    assert "skipped 1 bad line" in notes
    assert "left out 1 gram whose context or last word is missing" in notes
    assert scores(server, "m", ["otter swims"]) == pytest.approx([-0.1 - 1.25 - 0.875])


def test_a_file_of_many_blocks_that_spills(server, tmp_path):
    build(server, "live", "chars", 5, real_texts("chars", 0, 5000))
    server.tool("export", "live", tmp_path / "m.arpa")
    text = (tmp_path / "m.arpa").read_text()
    assert len(text) > 16 << 20
    server.tool("load", "m", tmp_path / "m.arpa", "--tokens", "chars", "--memory", 16)
    held_out = [" ".join(text) for text in real_texts("chars", 4950, 5050)]
    assert_scores_as_kenlm(tmp_path / "m.arpa", server, "m", held_out)
    rows = text.split("\n")
    rows[-1000] = "oops"
    assert f"line {len(rows) - 999}: expected" in refused_file(server, "\n".join(rows), "--memory", 16)


@both_tokens
def test_an_export_gives_the_files_own_numbers_back(server, tokens):
    arpa = Arpa.made_up(1, 4)
    arpa.grams = {gram: (round(log10, 6), round(backoff, 6)) for gram, (log10, backoff) in arpa.grams.items()}
    load(server, "m", arpa.text(), "--tokens", tokens)
    assert Arpa.parse(exported(server, "m")) == arpa


def test_flags(server):
    assert 'the word "otter" is not one character' in refused_file(server, TINY, "--tokens", "chars")
    assert "cannot be added up" in refused_file(server, TINY, "--add")
    assert "one packed key" in refused_file(server, TINY, "--shards", 2)
    assert "VALUES are FLOAT" in refused_file(server, TINY, "--values", "int")
    assert "are for an ARPA file" in refused_file(server, "otter\t1\n", "--lowercase")
    load(server, "m", TINY, "--lowercase", "--break-at-punctuation")
    load(server, "m", TINY, "--replace")
    assert scores(server, "m", ["Otter swims. OTTER swims!"]) == pytest.approx([-1.2])


def test_it_replaces_a_table_of_any_kind_and_is_replaced_by_one(server):
    server.tool("count", "t", "-", "--tokens", "words", "--order", 3, "--markers", "--shards", 2, stdin="a b\n")
    load(server, "t", TINY, "--replace")
    assert (keys(server), scores(server, "t", ["otter swims"])) == ([b"t"], pytest.approx([-0.6]))
    server.tool("count", "t", "-", "--replace", stdin="a b\n")
    assert (info(server, "t")["model"], server("NGRAM.GET", "t", "a b")) == (2, 1)
    load(server, "t", TINY, "--replace")
    load(server, "t", "a\t5\n", "--replace", "--without", "model")
    assert server("NGRAM.GET", "t", "a") == 5


def test_a_list_with_the_gram_data_is_no_model(server):
    load(server, "t", "otter\n\\data\\\nheron\n", "--default-count", 1)
    assert server("NGRAM.LEN", "t") == 3
