"""`make demo` shows what it says it does."""

import re
import subprocess

from harness import MODULE, ROOT, TOOL


def test_the_demo(tmp_path):
    shown = subprocess.run([ROOT / "demo/run", MODULE, TOOL], cwd=tmp_path, stdout=subprocess.PIPE, check=True)
    output = shown.stdout.decode()
    assert "NGRAM.GET cities 北京\n(integer) 100\n" in output
    assert 'TOP 3\n1) 1) "lighthouse"\n' in output
    piece, peace = map(float, re.findall(r'"(-\d+\.\d+)"', output))
    assert piece > peace
    assert '--like "* of the" --count 3\nend of the\t4\n' in output
    before, after = map(float, re.findall(r'PERPLEXITY .*\n1\) "([\d.]+)"', output))
    assert after < before
    assert re.findall(r"NGRAM.DECODE .*\n(.*)", output) == ["新茶", "信差", "新茶"]
    assert int(re.search(r"(\d+)% less memory", output)[1]) > 50
