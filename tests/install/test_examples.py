"""The examples for other languages, with the clients that they name."""

import shutil

import pytest

from harness import ROOT
from install.helpers import run

pytestmark = pytest.mark.once


def test_node(server, tmp_path):
    for name in ["package.json", "example.js"]:
        shutil.copy(ROOT / "examples/node" / name, tmp_path)
    run("npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", cwd=tmp_path)
    assert run("node", "example.js", server.url, cwd=tmp_path) == "8\n[ 8, 2, null ]\nthe weather is fine\n"
    assert server("DBSIZE") == 0
