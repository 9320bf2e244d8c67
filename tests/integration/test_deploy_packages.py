"""The installed program, the Debian package and the container image's files, each run away from the checkout."""

import os
import shutil
import signal
import subprocess

import pytest

from harness import PATIENCE, ROOT, SLUICE, RedisClient, free_port

BUILD = SLUICE.parent
from_a_build = pytest.mark.skipif(not (BUILD / "CPackConfig.cmake").exists(), reason="$SLUICE is not in its build tree")
on_debian = pytest.mark.skipif(not shutil.which("dpkg-shlibdeps"), reason="needs Debian's packaging tools")


def output_of(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options).stdout


def serve_example(lab, example, command, root, state_dir):
    """Runs the example table, with the test's addresses, from /sluice.yaml under `root`."""
    server = lab.server("redis")
    listener, admin = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    text = example.read_text()
    for old, new in {"127.0.0.1:6379": server.address, "127.0.0.1:6380": listener, "127.0.0.1:9150": admin,
                     "/var/lib/sluice": str(state_dir)}.items():
        assert old in text
        text = text.replace(old, new)
    (root / "sluice.yaml").write_text(text)
    proxy = lab.process("sluice", [*command, "run", "sluice.yaml"], [listener, admin])
    with RedisClient(listener) as client:
        client.set("key", "value")
    assert server.connect().get("key") == b"value"
    assert server.address in output_of(*command, "top", admin, "--interval=10ms")
    proxy.signal(signal.SIGTERM)
    assert proxy.child.wait(PATIENCE) == 0


@from_a_build
def test_cmake_installs_a_program_that_runs(lab):
    prefix = lab.directory / "prefix"
    output_of("cmake", "--install", BUILD, "--prefix", prefix)
    assert (prefix / "lib/systemd/system/sluice.service").exists()
    serve_example(lab, prefix / "share/sluice/sluice.yaml", [prefix / "bin/sluice"], lab.directory, lab.directory)


@from_a_build
@on_debian
def test_the_debian_package_holds_a_program_that_runs(lab):
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", lab.directory, cwd=lab.directory)
    [package] = lab.directory.glob("sluice_*.deb")
    root = lab.directory / "root"
    output_of("dpkg-deb", "--raw-extract", package, root)
    assert "libyaml-cpp" in output_of("dpkg-deb", "--field", package, "Depends")
    assert (root / "DEBIAN/conffiles").read_text() == "/etc/sluice/sluice.yaml\n"
    assert (root / "usr/lib/systemd/system/sluice.service").exists()
    serve_example(lab, root / "etc/sluice/sluice.yaml", [root / "usr/bin/sluice"], lab.directory, lab.directory)


@on_debian
@pytest.mark.skipif(os.geteuid() != 0, reason="chroot needs root")
def test_the_image_runs_with_only_its_own_files_and_no_privileges(lab):
    root = lab.directory / "image"
    output_of(ROOT / "deploy/image-root", SLUICE, root)
    assert "Package: libc6" in (root / "var/lib/dpkg/status.d/libc6").read_text()
    command = ["chroot", "--userspec=65532:65532", root, "/usr/bin/sluice"]
    serve_example(lab, ROOT / "deploy/package/sluice.yaml", command, root, "/var/lib/sluice")
