"""Exports to a pipe or a terminal, and ARPA files for other readers."""

import array
import fcntl
import os
import pty
import subprocess
import termios

import kenlm
import pytest

from cli.helpers import Proxy, contents, keys, lines, refusal, running, sample
from harness import wait_until
from model.helpers import both_tokens, build, made_up_texts, real_texts

pytestmark = pytest.mark.once

COUNTS = sample(60_000)
FORMATS = ["tab", "csv", "ngram"]
LENIENT = ["--skip-bad-lines", "--default-count", 1]


def assert_no_load_takes(server, stream, is_text=True):
    server("NGRAM.SET", "old", "a", 1)
    before = server.digest()
    for target in ["new"], ["old", "--replace"], ["old", "--add", *(LENIENT if is_text else [])]:
        refusal(server, "load", *target, "-", stdin=stream)
    assert server.digest() == before


def waiting_bytes(pipe):
    fcntl.ioctl(pipe, termios.FIONREAD, size := array.array("i", [0]))
    return size[0]


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_that_is_killed_fails_the_load(server, kind):
    server.tool("load", "t", "-", stdin=lines(COUNTS))
    with running("export", "t", "--format", kind, url=server.url) as export:
        # Nobody reads, so it cannot finish.
        wait_until(lambda: waiting_bytes(export.stdout))
        export.kill()
        export.wait(30)
        stream = export.stdout.read()
    assert_no_load_takes(server, stream, kind != "ngram")
    if kind != "ngram":
        assert "did not finish" in refusal(server, "load", "new", "-", stdin=stream)
        # As grep, sort or awk would pass it on.
        assert "count is missing" in refusal(server, "load", "new", "-", stdin=stream + b"\n")


@pytest.mark.parametrize("kind", FORMATS)
def test_an_export_that_the_server_fails_fails_the_load(start_server, kind):
    server = start_server()
    server.tool("load", "t", "-", stdin=lines(COUNTS))

    def is_dump(command):
        return command[0] == b"NGRAM.SCANDUMP"

    with Proxy(server, is_dump) as counter:
        whole = counter.tool("export", "t", "--format", kind).raw

    def forbid(_):
        server("ACL", "SETUSER", "default", "-ngram.scandump")

    with Proxy(server, is_dump, forbid, nth=len(counter.matched) - 1) as proxy:
        outcome = proxy.tool("export", "t", "--format", kind, check=False)
    assert outcome.code == 1 and outcome.raw and whole.startswith(outcome.raw)
    assert_no_load_takes(server, outcome.raw, kind != "ngram")


def test_an_export_that_fails_before_its_first_byte_fails_the_load(server):
    outcome = server.tool("export", "absent", check=False)
    assert (outcome.code, outcome.raw) == (1, b"")
    assert_no_load_takes(server, b"")
    assert "{ PROGRAM; echo; }" in refusal(server, "load", "old", "-", "--add")
    server.tool("load", "old", "-", "--add", stdin="\n")
    assert contents(server, "old") == {b"a": 1}


@pytest.mark.parametrize("kind", FORMATS)
@pytest.mark.parametrize("counts", [{}, COUNTS], ids=["empty", "filled"])
def test_a_complete_export_passes_through_a_pipe(server, kind, counts):
    server.tool("load", "t", "-", stdin=lines(counts) + b"\n")
    with running("export", "t", "--format", kind, url=server.url) as export:
        with running("load", "copy", "-", url=server.url, stdin=export.stdout) as load:
            assert load.wait(60) == 0, load.stderr.read()
        assert export.wait(60) == 0
    assert contents(server, "copy") == counts and b"copy" in keys(server)


def on_terminal(server, *args):
    """The exit status, and all that a terminal is sent."""
    screen, terminal = pty.openpty()
    with open(screen, "rb", buffering=0) as screen:
        with running(*args, url=server.url, stdout=terminal) as process:
            code = process.wait(60)
        os.write(terminal, b"END")
        shown = b""
        while not shown.endswith(b"END"):
            shown += screen.read(4096)
        os.close(terminal)
    return code, shown[:-3].replace(b"\r\n", b"\n").decode()


def test_a_terminal_is_sent_no_control_characters(server):
    gram = "a\x1b[2J\x9b1m"
    server("NGRAM.CREATE", "m", "TOKENS", "WORDS", "MODEL", 2)
    server("NGRAM.COUNT", "m", 2, gram)
    for args in [], ["/dev/stdout"], ["--format", "csv"], ["--format", "arpa"]:
        code, shown = on_terminal(server, "export", "m", *args)
        assert code == 0 and r"a\u{1b}[2J\u{9b}1m" in shown and not {"\x1b", "\x9b"} & set(shown)
    assert on_terminal(server, "export", "m", "--format", "ngram") == (1, "")
    assert gram in server.tool("export", "m").stdout
    assert r"a\u001b[2J\u009b1m" in server.tool("--json", "top", "m").stdout
    assert "\x1b" not in refusal(server, "export", "m", f"/absent/{gram}")


@pytest.mark.parametrize(
    ("tokens", "token", "name"),
    [
        ("words", b"<UNK>", '"<UNK>"'),
        ("words", b"<eps>", '"<eps>"'),
        ("words", b"a\0b", r'"a\0b"'),
        ("words", b"caf\xe9", r'"caf\xe9"'),
        ("chars", b"\0", r'"\0"'),
    ],
)
def test_a_token_that_arpa_readers_mistake_is_refused_by_name(server, tmp_path, tokens, token, name):
    path = tmp_path / "m.arpa"
    server("NGRAM.CREATE", "m", "TOKENS", tokens, "MODEL", 2)
    server("NGRAM.COUNT", "m", 2, b"x %s y" % token)
    message = refusal(server, "export", "m", path)
    assert name in message and "spell it another way" in message and not path.exists()
    build(server, "again", tokens, 2, ["x _ y"])
    server.tool("export", "again", path)
    assert "_" in kenlm.Model(str(path))


@both_tokens
def test_irstlm_prunes_an_arpa_export_and_scores_it_as_kenlm_does(server, tmp_path, tokens):
    texts = real_texts(tokens, 0, 100) + made_up_texts(tokens, 100) + ["a\x01 b a b a! b"]
    build(server, "m", tokens, 3, texts)
    server.tool("export", "m", arpa := tmp_path / "m.arpa")

    def irstlm(*args):
        return subprocess.run(["irstlm", *args], check=True, capture_output=True, timeout=60).stdout.decode()

    irstlm("prune-lm", "--threshold=1e-5", arpa, pruned := tmp_path / "pruned.arpa")
    assert 0 < pruned.stat().st_size < arpa.stat().st_size and b"\\end\\" in pruned.read_bytes()

    words = list("".join(texts[0].split())) if tokens == "chars" else texts[0].split()
    sentence = " ".join(words[:30])
    (text := tmp_path / "text").write_text(f"<s> {sentence} </s>\n")
    figures = dict(word.split("=") for word in irstlm("compile-lm", arpa, f"--eval={text}").split() if "=" in word)
    assert float(figures["PP"]) == pytest.approx(kenlm.Model(str(arpa)).perplexity(sentence), abs=0.01)
