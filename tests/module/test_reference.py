"""docs/commands.md and the README against the module. NGRAM_UPDATE_DOCS=1 rewrites the generated parts."""

import os
import re
import shlex
import textwrap

import pytest
import redis

from harness import ROOT, run_tool
from module.helpers import as_dict, since

PAGE = ROOT / "docs" / "commands.md"
# A command's heading, then its syntax, then a paragraph with its summary and cost.
GENERATED = re.compile(r"^### (NGRAM\.\w+)\n\n```text\n.*?```\n\n.*?\n\n", re.MULTILINE | re.DOTALL)
# The first and the last key of the commands whose only key is not their first argument.
OTHER_KEYS = {"BUCKET": (0, 0), "ID": (0, 0), "SHARDKEYS": (0, 0), "REPLACE": (1, 2), "SNAPSHOT": (1, -1)}


def sections():
    parts = re.split(r"^### (NGRAM\.\w+)\n", PAGE.read_text(), flags=re.MULTILINE)[1:]
    return as_dict(parts)


def raw_client(server):
    """Runs commands with replies as the server sends them, decoded."""
    client = server.client(decode_responses=True, encoding_errors="backslashreplace")
    client.response_callbacks.clear()
    return client.execute_command


def syntax(argument):
    argument = as_dict(argument)
    parts = [syntax(part) for part in argument.get("arguments", [])]
    body = {"oneof": "|".join(parts), "block": " ".join(parts), "pure-token": ""}.get(
        argument["type"], argument["name"]
    )
    if "multiple" in argument.get("flags", []):
        body += f" [{body} ...]"
    text = f"{argument.get('token', '')} {body}".strip()
    return f"[{text}]" if "optional" in argument.get("flags", []) else text


def generated_part(name, docs):
    words = [syntax(argument).replace(" ", "\0") for argument in docs["arguments"]]
    # An argument stays on one line, unless it is a choice that no line can hold.
    words = [word.replace("|", " |\0") if len(word) > 90 else word for word in words]
    usage = textwrap.fill(
        " ".join([name, *words]),
        100,
        subsequent_indent=" " * (len(name) + 1),
        break_on_hyphens=False,
        break_long_words=False,
    )
    summary = textwrap.fill(f"{docs['summary']} Cost: `{docs['complexity']}`.", 120)
    return f"### {name}\n\n```text\n{usage.replace(chr(0), ' ')}\n```\n\n{summary}\n\n"


def shown(reply):
    """A reply as the page writes it. Doubles are rounded, since servers print them differently."""
    if isinstance(reply, list):
        return f"[{', '.join(map(shown, reply))}]"
    if isinstance(reply, str) and re.fullmatch(r"-?\d+\.\d+", reply):
        return f"{float(reply):.4g}"
    if isinstance(reply, str) and reply != "OK":
        return '"' + "".join(char if char >= " " else f"\\x{ord(char):02x}" for char in reply) + '"'
    return "nil" if reply is None else str(reply)


def test_the_page_has_every_command_and_each_declares_its_key(server):
    commands = {row[0].upper(): row for row in raw_client(server)("COMMAND") if row[0].startswith("ngram.")}
    assert commands.keys() == sections().keys()
    for name, (_, _, flags, first_key, last_key, *_) in commands.items():
        assert (first_key, last_key) == OTHER_KEYS.get(name.removeprefix("NGRAM."), (1, 1))
        assert ("write" in flags) != ("readonly" in flags)


@pytest.mark.skipif(not since(7, 0), reason="Redis 6.2 has no COMMAND DOCS")
def test_the_page_agrees_with_command_docs(server):
    run, page = raw_client(server), PAGE.read_text()
    expected, count = GENERATED.subn(lambda at: generated_part(at[1], as_dict(run("COMMAND", "DOCS", at[1])[1])), page)
    assert count == len(sections())
    if os.environ.get("NGRAM_UPDATE_DOCS"):
        PAGE.write_text(expected)
    assert PAGE.read_text() == expected


def check_transcript(server, transcript):
    run = raw_client(server)
    for step in re.split(r"^> ", transcript, flags=re.MULTILINE)[1:]:
        command, expected = step.split("\n", 1)
        words = [word.encode().decode("unicode_escape").encode("latin-1") for word in shlex.split(command)]
        try:
            reply = shown(run(*words))
        except redis.ResponseError as error:
            reply = f"(error) {error}"
        pattern = re.escape(" ".join(expected.split())).replace(re.escape("..."), ".*")
        assert re.fullmatch(pattern, reply), f"{command} gave {reply}"


@pytest.mark.parametrize("name", sections())
def test_the_example_runs(server, name):
    example = re.search(r"```redis\n(.*?)```", sections()[name], re.DOTALL)[1]
    assert f"> {name} " in example
    check_transcript(server, example)


def test_the_examples_in_the_readme_run(server):
    examples = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert examples
    for example in examples:
        # The test's own server stands in for the one that the README starts.
        run_tool(*shlex.split(re.search(r"/ngram (?!serve)(.*)", example)[1]), url=server.url, cwd=ROOT)
        assert "\n> NGRAM." in example
        check_transcript(server, example)
