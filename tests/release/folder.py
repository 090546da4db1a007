"""A release's stored working folder, and the `werflow` command as a user runs it there."""

import contextlib
import io
import runpy
import signal
import subprocess
import sys
import tarfile
from pathlib import Path
from unittest import mock

HERE = Path(__file__).parent
ROOT = HERE.parents[1]
RELEASES = sorted(archive.parent for archive in HERE.glob("*/folder.tar.xz"))
PLACEHOLDER = b"@FOLDER@"  # stands for the folder's own path in the stored files


def link_demo(folder):
    (folder / "resources").symlink_to(ROOT / "resources")


def unpack(release, folder):
    with tarfile.open(release / "folder.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    for file in files_under(folder):
        if PLACEHOLDER in (content := file.read_bytes()):
            file.write_bytes(content.replace(PLACEHOLDER, bytes(folder)))
    link_demo(folder)
    return folder


def files_under(folder):
    return sorted(path for path in folder.rglob("*") if path.is_file())


def werflow(folder, *arguments, status=0):
    """What the command prints. It runs in this process, which spares an import of torch."""
    printed, handler = io.StringIO(), signal.getsignal(signal.SIGTERM)
    argv = mock.patch.object(sys, "argv", ["werflow", *map(str, arguments)])
    try:
        with contextlib.chdir(folder), argv, contextlib.redirect_stdout(printed):
            runpy.run_module("werflow", run_name="__main__")
        code = 0
    except SystemExit as end:
        code = end.code or 0
    finally:
        signal.signal(signal.SIGTERM, handler)
    assert code == status, f"{code}\n{printed.getvalue()}"
    return printed.getvalue()


def command(folder, *words):
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def workflow(folder, *arguments):
    """`werflow run` replaces its process, so it gets one of its own."""
    return command(folder, sys.executable, "-m", "werflow", "run", "--cores=1", *arguments)
