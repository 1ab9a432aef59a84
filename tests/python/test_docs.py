"""The examples in the manual give the output that it shows."""

import doctest

import pytest

from harness import ROOT


# The recipe's example leaves its file for the interpreter to close, as a three-line script would.
@pytest.mark.filterwarnings("ignore::ResourceWarning")
@pytest.mark.parametrize("page", ["how-to.md", "python.md"])
def test_examples(server, monkeypatch, page):
    monkeypatch.chdir(ROOT)
    text = (ROOT / "docs" / page).read_text("utf-8").replace("redis://localhost:6379", server.url)
    examples = doctest.DocTestParser().get_doctest(text, {}, page, f"docs/{page}", 0)
    outcome = doctest.DocTestRunner().run(examples)
    assert outcome.attempted > 10
    assert outcome.failed == 0
