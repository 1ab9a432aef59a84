"""The ways to load and configure the module."""

import pytest

from harness import MODULE, ROOT
from module.helpers import info, recipe_bucket, refused, since

needs_config = pytest.mark.skipif(not since(7, 0), reason="Redis 6.2 has no module settings")


def layout_of_a_new_table(server):
    server("FLUSHALL")
    server("NGRAM.SET", "t", "a", 1)
    return info(server, "t")["layout"]


def test_module_load(start_server):
    server = start_server(module=None)
    for args in ["default-layout sideways", "threads -1", "threads 257", "threads", "speed 11"]:
        with refused("Error loading"):
            server("MODULE", "LOAD", str(MODULE), *args.split())
    assert "default-layout packed|hashes" in server.log
    server("MODULE", "LOAD", str(MODULE))
    assert layout_of_a_new_table(server) == b"packed"
    for command in [("LOAD", str(MODULE)), ("UNLOAD", "ngram")]:
        with refused("Error (un)?loading"):
            server("MODULE", *command)
    assert server("NGRAM.GET", "t", "a") == 1


def test_the_example_configuration_starts_a_server(start_server):
    server = start_server(started=False, module=None, config_file=ROOT / "redis.conf.example")
    (server.directory / "target").mkdir()
    (server.directory / "target" / "release").symlink_to(MODULE.parent)
    assert layout_of_a_new_table(server.start()) == b"packed"
    assert server.redis.config_get("maxmemory-policy") == {"maxmemory-policy": "noeviction"}


def test_a_load_argument_sends_a_bare_set_to_md5_buckets(start_server):
    server = start_server(module_args=["default-layout", "hashes"])
    server("NGRAM.SET", "t", "北京", 100)
    assert server("HGET", info(server, "t")["prefix"] + recipe_bucket("北京".encode(), 17), "北京") == b"100"


@needs_config
def test_the_setting_works_through_config(start_server, tmp_path):
    config_file = tmp_path / "redis.conf"
    config_file.write_text(f'loadmodule "{MODULE}"\nngram.default-layout hashes\n')
    server = start_server(module=None, config_file=config_file)
    assert layout_of_a_new_table(server) == b"hashes"
    with refused("packed, hashes"):
        server("CONFIG", "SET", "ngram.default-layout", "sideways")
    server("CONFIG", "SET", "ngram.default-layout", "packed")
    assert layout_of_a_new_table(server) == b"packed"
    server("CONFIG", "SET", "ngram.threads", 3, "ngram.max-pinned-bytes", "1mb")
    server("CONFIG", "REWRITE")
    expected = {"default-layout": "packed", "threads": "3", "max-queued-reads": "1024", "max-pinned-bytes": "1048576"}
    assert server.restart().redis.config_get("ngram.*") == {f"ngram.{name}": value for name, value in expected.items()}
