"""What is installed from a clone works with the clone gone."""

import shutil
import sys
from types import SimpleNamespace

import pytest

from harness import MODULE, ROOT
from install.helpers import install_in_new_environment, load_and_query, run, serve_from_wheel

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def git_url(tmp_path_factory):
    """A repository of the working tree, uncommitted changes included."""
    origin = tmp_path_factory.mktemp("origin")
    for name in run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (origin / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, origin / name)
    run("git", "init", cwd=origin)
    run("git", "add", "--all", cwd=origin)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost", "-c", "commit.gpgsign=false"]
    run("git", *identity, "commit", "--message", "Snapshot", cwd=origin)
    return origin.as_uri()


@pytest.fixture(scope="module")
def made(git_url, tmp_path_factory):
    """All that make gives from a clone, which is then deleted."""
    place = tmp_path_factory.mktemp("install")
    clone, prefix = place / "clone", place / "a prefix"
    run("git", "clone", git_url, clone)
    # Spares rebuilding the dependencies. The workspace's own crates are built again, as their sources are newer.
    for cache in (".fingerprint", "build", "deps"):
        shutil.copytree(MODULE.parent / cache, clone / "target/release" / cache)
    run("make", "install", f"PREFIX={prefix}", cwd=clone)
    run("make", "install", f"DESTDIR={place / 'staged'}", "PREFIX=/opt/ngram", cwd=clone)
    staged = (place / "staged/opt/ngram/share/doc/ngram/redis.conf.example").read_text()
    run("make", "uninstall", f"DESTDIR={place / 'staged'}", "PREFIX=/opt/ngram", cwd=clone)
    run("make", "dist", "wheel", "PLATFORMS=native", f"PYTHON={sys.executable}", "--assume-old=venv", cwd=clone)
    assert run("git", "status", "--porcelain", cwd=clone) == ""
    dist = shutil.move(clone / "dist", place / "dist")
    shutil.rmtree(clone)
    return SimpleNamespace(place=place, prefix=prefix, dist=dist, staged_configuration=staged)


def test_make_install(made, start_server):
    server = start_server(module=None, config_file=made.prefix / "share/doc/ngram/redis.conf.example")
    load_and_query([made.prefix / "bin/ngram"], server)


def test_destdir_and_uninstall(made):
    assert f'\nloadmodule "/opt/ngram/lib/ngram/{MODULE.name}"\n' in made.staged_configuration
    assert [path for path in (made.place / "staged").rglob("*") if path.is_file()] == []


def test_the_tarball(made, start_server, tmp_path):
    (tarball,) = made.dist.glob("*.tar.gz")
    run("tar", "-xzf", tarball, "--strip-components=1", cwd=tmp_path)
    assert (tmp_path / "share/doc/ngram/LICENSE").read_text().startswith("MIT License")
    load_and_query([tmp_path / "bin/ngram"], start_server(module=tmp_path / "lib/ngram" / MODULE.name))


def test_the_platform_wheel_is_the_whole_set_up(made, tmp_path):
    (wheel,) = set(made.dist.glob("*.whl")) - set(made.dist.glob("*-any.whl"))
    serve_from_wheel(wheel, tmp_path)


USE_THE_PACKAGE = """
import importlib.resources, sys, redis, ngram_redis
assert ngram_redis.__file__.startswith(sys.prefix)
assert (importlib.resources.files(ngram_redis) / "py.typed").is_file()
table = ngram_redis.Table(redis.Redis.from_url(sys.argv[1]), "t")
table.create(tokens="words", shards=3)
table.count(["to be or not to be"], 2)
print(table["to be"], table.next("be"))
"""


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_the_python_package(request, git_url, server, tmp_path, source):
    if source == "wheel":
        # This one also checks the oldest redis-py that the package claims to work with.
        requirements = [*request.getfixturevalue("made").dist.glob("*-any.whl"), "redis==5.0.1"]
    else:
        requirements = [f"git+{git_url}#subdirectory=python"]
    python = install_in_new_environment(tmp_path / "venv", *requirements) / "python"
    assert run(python, "-c", USE_THE_PACKAGE, server.url, cwd=tmp_path) == "2 [('or', 1)]\n"
