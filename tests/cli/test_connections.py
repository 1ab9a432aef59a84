"""Reaching a server, and the one sentence for each way of failing to."""

import re
import shutil
import socket
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest
import redis

from cli.helpers import HOST, Proxy, contents, keys, lines, refusal, running, sample
from harness import MODULE, free_port, run_tool, wait_until

SECRET = "s3cret/#?@ word"
ENCODED = "s3cret%2F%23%3F%40%20word"
LOAD = ("load", "t", "-", "--replace")


def load(url, *flags, **options):
    return run_tool(*LOAD, *flags, url=url, stdin="a 1\n", **options)


def sentence(url, *flags, **options):
    outcome = load(url, *flags, check=False, **options)
    assert outcome.code == 1
    assert "s3cret" not in outcome.stderr
    [line] = outcome.stderr.splitlines()
    return line


@pytest.fixture(scope="module")
def guarded(start_module_server):
    server = start_module_server(requirepass=SECRET)
    server("ACL", "SETUSER", "ada", "on", ">s3cret-of-ada", "~t*", "+@all")
    return server


@pytest.mark.parametrize(
    ("userinfo", "flags", "env"),
    [
        (f":{ENCODED}@", [], {}),
        (f"{ENCODED}@", [], {}),
        (f"default:{ENCODED}@", [], {"NGRAM_PASSWORD": "wrong"}),
        ("ada:s3cret-of-ada@", [], {}),
        ("", [], {"NGRAM_PASSWORD": SECRET}),
        ("", [], {"REDISCLI_AUTH": SECRET}),
        ("ada@", [], {"NGRAM_PASSWORD": "s3cret-of-ada"}),
        ("", ["--user", "ada"], {"NGRAM_PASSWORD": "s3cret-of-ada"}),
    ],
)
def test_ways_to_sign_in(guarded, userinfo, flags, env):
    guarded("FLUSHALL")
    load(f"redis://{userinfo}{HOST}:{guarded.port}/3", *flags, env=env)
    assert guarded.client(password=SECRET, db=3).execute_command("NGRAM.GET", "t", "a") == 1
    assert keys(guarded) == []


def test_passwords_are_asked_for_and_never_printed(guarded):
    address = f"{HOST}:{guarded.port}"
    assert "NGRAM_PASSWORD" in sentence(guarded.url)
    for userinfo in ":s3cret", "s3cret", "ada:s3cret":
        assert "refused the user or password" in sentence(f"redis://{userinfo}@{address}")
    assert "refused the user or password" in sentence(guarded.url, env={"NGRAM_PASSWORD": "s3cret"})
    env = {"NGRAM_URL": f"redis://:s3cret@{address}", "NGRAM_PASSWORD": "s3cret"}
    assert "s3cret" not in run_tool("load", "--help", env=env).stdout
    assert "refused the user or password" in sentence(None, env=env)


def test_urls_that_do_not_parse_are_not_repeated(server):
    address = f"{HOST}:{server.port}"
    for url in f"redis://:{SECRET}@{address}", f"redis://{address}#s3cret@{address}", f"{server.url}/s3cret", address:
        assert "must look like redis://" in sentence(url)
    assert "DB index" in sentence(f"{server.url}/99")


@pytest.mark.parametrize(
    "url",
    [
        f"redis://{{address}}?db=3&password={ENCODED}",
        f"redis://{{address}}/1?password={ENCODED}&db=3&db=4",
        f"redis://:{ENCODED}@{{address}}/3?password=wrong&db=",
        "redis://{address}/3?username=ada&password=s3cret-of-ada",
        "redis://ada@{address}?password=s3cret-of-ada&db=3&socket_timeout=5&protocol=3&decode_responses=True",
    ],
)
def test_a_url_leads_where_it_leads_redis_py(guarded, url):
    url = url.format(address=f"{HOST}:{guarded.port}")
    guarded("FLUSHALL")
    guarded("NGRAM.SET", "t", "precious", 1)
    load(url)
    with redis.Redis.from_url(url) as client:
        assert client.execute_command("NGRAM.GET", "t", "a") == 1
    assert contents(guarded, "t") == {b"precious": 1}


def test_a_parameter_that_is_not_understood_is_refused(server):
    assert "unknown parameter database" in sentence(f"{server.url}?database=3")
    assert "must be a number" in sentence(f"{server.url}?db=three")
    assert "rediss://" in sentence(f"{server.url}?ssl_cert_reqs=none")
    for query in "password=a&s3cret", f"s3cret@{HOST}":
        assert "unknown or has a bad value" in sentence(f"{server.url}?{query}")
    assert keys(server) == []


@pytest.mark.parametrize("variable", ["NGRAM_PASSWORD", "REDISCLI_AUTH"])
def test_a_password_for_a_server_that_has_none(server, variable):
    assert f"has no password, but {variable} gives one" in sentence(server.url, env={variable: "s3cret"})
    load(server.url)
    assert contents(server, "t") == {b"a": 1}


def test_no_server():
    port = free_port()
    assert f"cannot connect to {HOST}:{port}" in sentence(f"redis://:s3cret@{HOST}:{port}")


@pytest.mark.once
@pytest.mark.parametrize(
    ("answer", "cause"), [(b"HTTP/1.1 400\r\n", "not that of a Redis"), (b"", "no answer in time")]
)
def test_something_else_on_the_port(answer, cause):
    peers = []

    def serve():
        peers.append(listener.accept()[0])
        peers[0].sendall(answer)

    with socket.create_server((HOST, 0)) as listener:
        threading.Thread(target=serve, daemon=True).start()
        assert cause in sentence(f"redis://{HOST}:{listener.getsockname()[1]}", "--timeout", 1)
    peers[0].close()


def test_no_module(start_server):
    server = start_server(module=None)
    assert "has no ngram module; start it with --loadmodule" in sentence(server.url)
    for command in "info t", "get t a", "export t", "next t a", "score t a", "drop t", "import t --hash h":
        assert "no ngram module" in refusal(server, *command.split())
    server.restart(loadmodule=MODULE)
    load(server.url)
    assert contents(server, "t") == {b"a": 1}


@pytest.mark.parametrize("rule", ["-ngram.loadchunk", "-ngram.replace", "-ngram.job", "-ngram.drop", "resetkeys ~t"])
def test_no_permission_shows_before_any_input_is_read(guarded, rule):
    guarded("FLUSHALL")
    guarded("ACL", "SETUSER", "bob", "reset", "on", "nopass", "~*", "+@all", *rule.split())
    with running(*LOAD, "--user", "bob", url=guarded.url) as process:
        assert process.wait(30) == 1
        [line] = process.stderr.read().decode().splitlines()
    assert "denied permission" in line
    assert "ACL SETUSER" in line
    assert keys(guarded) == []
    guarded("ACL", "SETUSER", "bob", "~t*" if "~" in rule else f"+{rule[1:]}")
    load(guarded.url, "--user", "bob")
    assert contents(guarded, "t") == {b"a": 1}


def test_the_documented_permissions_are_enough(guarded):
    guarded("FLUSHALL")
    names = "create", "info", "len", "loadchunk", "drop", "replace", "apply", "job", "shardkeys"
    guarded("ACL", "SETUSER", "cy", "reset", "on", "nopass", "~t*", *[f"+ngram.{name}" for name in names])
    for flags in [], [], ["--shards", 2], []:
        load(guarded.url, "--user", "cy", *flags)
    for command in "load t - --add", "scale t 2", "prune t --min 1":
        guarded.tool(*command.split(), "--user", "cy", stdin="a 1\n")
    assert len(keys(guarded)) == 3


def test_a_replica_is_read_but_not_loaded(start_server, start_replica):
    primary = start_server()
    load(primary.url)
    replica = start_replica(primary)
    assert "read-only replica" in sentence(replica.url)
    assert replica.tool("get", "t", "a").stdout == "a\t1\n"


def test_a_server_that_hangs_up_on_idle_clients(start_server):
    server = start_server(timeout=1)
    server("NGRAM.SET", "t", "a", 1)
    with running("load", "t", "-", "--add", url=server.url) as process:
        wait_until(lambda: "cmdstat_ngram.loadchunk" in map(str.lower, server.redis.info("commandstats")), "the tool")
        wait_until(lambda: server.redis.info("clients")["connected_clients"] == 1, "the server to hang up")
        process.communicate(b"a 2\n", timeout=30)
        assert process.returncode == 0
    assert contents(server, "t") == {b"a": 3}


def test_a_read_outlives_a_broken_connection(server):
    counts = sample(30_000)
    server.tool("load", "t", "-", stdin=lines(counts))
    with Proxy(server, lambda command: command[0] == b"NGRAM.SCANDUMP", nth=2, cut=True) as proxy:
        assert proxy.tool("export", "t").raw == lines(dict(sorted(counts.items())))


def test_a_read_is_repeated_when_its_server_becomes_a_replica(server):
    """A primary that is demoted answers the reads that its workers hold with this error, and hangs up."""
    error = b"-UNBLOCKED force unblock from blocking operation, instance state changed (master -> replica?)\r\n"
    server.tool("count", "t", "-", "--order", 2, "--tokens", "words", stdin="a b\n")
    with Proxy(server, lambda command: command[0] == b"NGRAM.SCORE", lambda _: error, cut="before") as proxy:
        assert proxy.tool("score", "t", "a b").stdout == server.tool("score", "t", "a b").stdout


def test_unix_socket(start_server):
    # A socket's path must be short, and pytest's directories may not be.
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "s")
        server = start_server(unixsocket=path)
        load(f"unix://{path}?db=2")
        assert server.client(db=2).execute_command("NGRAM.GET", "t", "a") == 1
        assert run_tool("-s", path, "get", "t", "a", url=f"redis://{HOST}:{free_port()}/2").stdout == "a\t1\n"
        assert "unixsocket" in sentence(server.url, "-s", Path(directory, "absent"))
        server("ACL", "SETUSER", "default", ">s3cret")
        for url in (
            f"unix://:s3cret@{path}",
            f"unix://{path}?password=s3cret",
            f"unix://{path}?user=default&pass=s3cret",
        ):
            load(url)


@pytest.fixture(scope="module")
def pems(tmp_path_factory):
    """An authority, a certificate that it signed for both ends, another authority, and some unusual certificates."""
    assert shutil.which("openssl"), "these tests need the openssl command"
    directory = tmp_path_factory.mktemp("tls")

    def openssl(words):
        subprocess.run(["openssl", *words.split()], cwd=directory, check=True, capture_output=True)

    new_key = "req -newkey rsa:2048 -nodes"
    for name in "ca", "other":
        openssl(f"{new_key} -x509 -subj /CN={name} -keyout {name}.key -out {name}.crt")
    openssl(f"{new_key} -subj /CN=node -keyout node.key -out node.csr")
    (directory / "extensions").write_text(f"subjectAltName=IP:{HOST}\n")
    openssl("x509 -req -in node.csr -CA ca.crt -CAkey ca.key -set_serial 1 -extfile extensions -out node.crt")
    # OpenSSL before 3.2 writes version 1 where there are no extensions; a later one must be told to.
    version_1 = "req -new -x509 -x509v1 -config /dev/null -key node.key -subj /CN=node"
    try:
        openssl(f"{version_1} -CA ca.crt -CAkey ca.key -out v1.crt")
    except subprocess.CalledProcessError:
        openssl("x509 -req -in node.csr -CA ca.crt -CAkey ca.key -set_serial 2 -out v1.crt")
    self_signed = "req -new -x509 -key node.key -subj /CN=node"
    named = f"-addext subjectAltName=IP:{HOST}"
    openssl(f"{self_signed} {named} -addext basicConstraints=CA:TRUE -config /dev/null -out authority.crt")
    openssl(f"{self_signed} {named} -addext basicConstraints=CA:FALSE -out leaf.crt")
    openssl(f"{self_signed} -addext basicConstraints=CA:FALSE -out nameless.crt")
    return directory


def tls_settings(pems):
    return {"tls_cert_file": pems / "node.crt", "tls_key_file": pems / "node.key", "tls_ca_cert_file": pems / "ca.crt"}


def test_tls(start_server, pems):
    port = free_port()
    server = start_server(tls_port=port, **tls_settings(pems))
    url = f"rediss://{HOST}:{port}"
    trust, identity = ["--cacert", pems / "ca.crt"], ["--cert", pems / "node.crt", "--key", pems / "node.key"]
    counts = sample(30_000)
    run_tool(*LOAD, *trust, *identity, url=url, stdin=lines(counts))
    assert contents(server, "t") == counts
    load(url, "--insecure", *identity)
    assert "certificate" in sentence(url, "--cacert", pems / "other.crt", *identity)
    assert "--cert" in sentence(url, *trust)
    assert "PEM" in sentence(url, *trust, "--cert", pems / "node.crt", "--key", pems / "extensions")
    assert "rediss://" in sentence(f"redis://{HOST}:{port}")
    assert "rediss://" in sentence(server.url, *trust)
    assert "not the key" in sentence(url, *trust, "--cert", pems / "node.crt", "--key", pems / "other.key")
    load(url, *trust, "--cert", pems / "v1.crt", "--key", pems / "node.key")
    load(f"{url}?ssl_ca_certs={pems}/ca.crt&ssl_certfile={pems}/node.crt&ssl_keyfile={pems}/node.key")
    server("CONFIG", "SET", "tls-auth-clients", "no")
    load(url, *trust)
    load(f"{url}?ssl_cert_reqs=none")


@pytest.mark.once
@pytest.mark.parametrize(
    ("name", "authority", "advice"),
    [
        ("v1", "ca", "version 1.*subjectAltName.*--insecure"),
        ("authority", "authority", "self-signed.*CA:FALSE.*--insecure"),
        ("nameless", "nameless", "host as a subjectAltName.*--insecure"),
        ("leaf", "leaf", None),
    ],
)
def test_certificates_that_redis_cli_accepts(start_server, pems, name, authority, advice):
    port = free_port()
    start_server(tls_port=port, tls_auth_clients="no", **tls_settings(pems) | {"tls_cert_file": pems / f"{name}.crt"})
    url, trust = f"rediss://{HOST}:{port}", ["--cacert", pems / f"{authority}.crt"]
    if advice:
        assert re.search(advice, sentence(url, *trust))
    load(url, *(["--insecure"] if advice else trust))
