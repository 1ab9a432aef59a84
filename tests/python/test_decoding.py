"""`decode`, `mix`, `uncount` and `cut`, through every kind of client."""

import pytest
from redis import ResponseError

from ngram_redis import Decoded, Table


@pytest.fixture
def model(open_table):
    def model(name, tokens, texts):
        table = open_table("{m}" + name)
        table.create(tokens=tokens, model=3)
        table.count(texts)
        return table

    return model


def test_candidates_in_every_form(model):
    zh = model("zh", "chars", ["老师去茶馆"] * 3 + ["老是查"])
    best = [Decoded("老师去", pytest.approx(zh.score("老师去", end=False)))]
    for slots in (["劳老", "是师", "区去"], [["劳", "老"], iter("是师"), ["区".encode(), "去".encode()]]):
        assert zh.decode(slots, end=False) == best
    assert zh.decode([["劳是", "老师"], "区 去", ["", "啊"]], end=False) == best
    assert [text for text, _ in zh.decode(["查茶"], context="老是", nbest=5, beam=4)] == ["查", "茶"]
    assert zh.decode([]) == [("", pytest.approx(zh.score("")))]

    en = model("en", "words", ["in new york"] * 3 + ["in newark"])
    assert en.decode(["on in", ["newark", "new york"]])[0].text == "in new york"
    edges = [(0, 1, "in", 0), (1, 2, "new", 0), (2, 3, "york", 0), (1, 3, "newark", 2.5)]
    assert en.decode_lattice(iter(edges)) == [("in newark", pytest.approx(en.score("in newark") + 2.5))]
    with pytest.raises(ValueError, match=r"slots\[1\] has no candidate"):
        en.decode(["in", []])
    with pytest.raises(TypeError, match="not one string"):
        en.decode("in new")


def test_a_users_model_is_mixed_in_and_can_forget(model):
    shared, own = model("shared", "chars", ["新馆"] * 3), model("own", "chars", [])
    plain = shared.score("心管")
    grams = own.count(["心管"] * 2)
    for mix in ({own: 0.8}, {own.name: 0.8}):
        ((text, log10),) = shared.decode(["新心", "馆管"], mix=mix)
        assert (text, log10) == ("心管", pytest.approx(shared.score("心管", mix=mix)))
        assert sum(token.log10 for token in shared.score_tokens("心管", mix=mix)) == pytest.approx(log10)
        assert shared.perplexity("心管", mix=mix) == pytest.approx(10 ** (-log10 / 3))
    with pytest.raises(ResponseError, match="below 0"):
        own.uncount(["心管"] * 3)
    with pytest.raises(ResponseError, match=r"texts\[1\]: .*U\+0002"):
        own.uncount(["心管", "\x02"])
    assert (own.uncount([]), own.uncount(iter(["心管"] * 2)), len(own)) == (0, grams, 0)
    assert shared.score("心管", mix={own: 0.8}) == plain


def test_a_table_is_a_key_of_mix(server):
    shared, own = Table(server.redis, "shared"), Table(server.redis, "own")
    for table, text in [(shared, "a"), (own, "b")]:
        table.create(tokens="words", model=2)
        table.count([text])
    assert shared.decode(["a b"], mix={own: 0.9})[0].text == "b"


def test_cut(open_table):
    table = open_table("t")
    table.update({"北京": 5, "大学": 5})
    assert table.cut("北京大学 iPhone15\udcff") == ["北京", "大学", " ", "iPhone15", "\udcff"]
    assert table.cut_many(["", "大学"] * 9000) == [[], ["大学"]] * 9000


def test_a_sharded_table_is_refused_with_the_reason(connect, server):
    table = connect(server)("t")
    table.create(tokens="chars", shards=2)
    table.count(["ab"], 2)
    for call in (lambda: table.decode(["a"]), lambda: table.cut("ab"), lambda: table.uncount(["ab"], 2)):
        with pytest.raises(ResponseError, match="--without shards"):
            call()
    with pytest.raises(ResponseError, match="MIX needs a model"):
        table.score("ab", mix={"u": 0.5})


def test_candidates_are_sent_as_the_present_table_needs_them(connect, server):
    table = connect(server)("t")
    assert len(table) == 0
    server("NGRAM.CREATE", "t", "TOKENS", "CHARS", "MODEL", 2)
    server("NGRAM.COUNT", "t", 2, "老师")
    assert table.decode([["劳是", "老师"]])[0].text == "老师"
