"""scripts/aarch64-root, on a pretended Debian or Ubuntu whose apt offers one package."""

import io
import os
import shutil
import subprocess
import tarfile

import pytest

from harness import ROOT

pytestmark = pytest.mark.once

LOADER = "ld-linux-aarch64.so.1"


@pytest.mark.parametrize(
    ("release", "loader_folder", "ports_suites"),
    [("ID=debian", "lib", []), ("ID=ubuntu\nUBUNTU_CODENAME=noble", "usr/lib", ["noble", "noble-updates"])],
    ids=["Debian 12", "Ubuntu 24.04"],
)
def test_the_server_comes_from_an_archive_that_has_it_and_finds_its_loader(
    tmp_path, release, loader_folder, ports_suites
):
    (tmp_path / "os-release").write_text(f"{release}\n")
    (tmp_path / "sources").touch()
    with tarfile.open(tmp_path / "package", "w") as package:
        folder = tarfile.TarInfo(loader_folder)
        folder.type, folder.mode = tarfile.DIRTYPE, 0o755
        package.addfile(folder)
        package.addfile(tarfile.TarInfo(f"{loader_folder}/{LOADER}"), io.BytesIO())
    for name, script in {
        "qemu-aarch64": "",
        "grep": f'exec {shutil.which("grep")} "$1" "{tmp_path}/os-release"',
        "dpkg-deb": 'cat "$2"',
        "apt-get": f"""for option; do
            case $option in
            Dir::Etc::sourcelist=*) cp "${{option#*=}}" "{tmp_path}/sources" ;;
            Dir::Cache=*) cp "{tmp_path}/package" "${{option#*=}}/archives/libc6.deb" ;;
            esac
        done""",
    }.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / name).chmod(0o755)

    environment = {"PATH": f"{tmp_path}:{os.environ['PATH']}", "XDG_CACHE_HOME": str(tmp_path)}
    subprocess.run([ROOT / "scripts/aarch64-root"], env=environment, check=True)
    sources = [line.split() for line in (tmp_path / "sources").read_text().splitlines()]
    assert [suite for _, _, url, suite, *_ in sources if url.endswith("/ubuntu-ports")] == ports_suites
    assert (tmp_path / "ngram/aarch64/system/lib" / LOADER).exists()
