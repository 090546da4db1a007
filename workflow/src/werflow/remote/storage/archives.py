"""Unpacking archives that cannot be trusted.

Symbolic links are made last, so no write can pass through one. `tarfile`'s own filters resolve
links as they go, and have been bypassed in Python versions that we support.
"""

import lzma
import os
import shutil
import stat
import tarfile
import zipfile
import zlib
from pathlib import Path, PurePosixPath
from typing import IO

from werflow.common.errors import WerflowError
from werflow.remote.storage.local import BLOCK, replacing_folder

_DAMAGE = (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, lzma.LZMAError)


def unpack(archive: Path, folder: Path) -> None:
    """Make `folder` hold exactly the contents of a tar or zip archive, or leave it as it was."""
    try:
        if archive.resolve().is_relative_to(folder.resolve()):
            raise WerflowError(f"it lies in {folder}, which would be replaced. Move it out.")
        with open(archive, "rb") as stream:
            is_zip = stream.read(4) in (b"PK\3\4", b"PK\5\6")
        with replacing_folder(folder) as scratch:
            tree = _Tree(scratch)
            (_unzip if is_zip else _untar)(archive, tree)
            tree.make_links()
    except WerflowError as error:
        raise WerflowError(f"{archive}: {error}") from None
    except (*_DAMAGE, OSError) as error:
        if isinstance(error, OSError) and error.errno:
            raise WerflowError(f"{archive}: cannot be unpacked: {error}.") from None
        raise WerflowError(
            f"{archive}: this is not a whole zip or tar archive (plain, gzip, bzip2 or xz). "
            "Download it again, and check that the URL gives the file rather than a web page."
        ) from None


class _Tree:
    """The folder that an archive is unpacked into, which no entry may leave."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.links: dict[Path, str] = {}

    def place(self, name: str) -> Path:
        relative = PurePosixPath(name)
        if relative.is_absolute() or ".." in relative.parts:
            raise _unsafe(name, "lies outside the archive's folder")
        path = self.root / relative
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def write(self, name: str, source: IO[bytes], mode: int) -> None:
        path = self.place(name)
        path.unlink(missing_ok=True)
        with source, open(path, "xb") as target:
            shutil.copyfileobj(source, target, BLOCK)
        if mode & stat.S_IXUSR:
            allowed = path.stat().st_mode
            path.chmod(allowed | (allowed & 0o444) >> 2)

    def make_links(self) -> None:
        for path, target in self.links.items():
            if os.path.lexists(path):
                raise _unsafe(self._name(path), "is a link with other entries in its place")
            path.symlink_to(target)
        for path, target in self.links.items():
            if os.path.isabs(target) or not Path(os.path.realpath(path)).is_relative_to(self.root):
                raise _unsafe(self._name(path), "links outside the archive's folder")

    def _name(self, path: Path) -> str:
        return str(path.relative_to(self.root))


def _unsafe(name: str, fault: str) -> WerflowError:
    return WerflowError(f"its entry {name!r} {fault}. Nothing was unpacked; use another archive.")


def _untar(archive: Path, tree: _Tree) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            if member.isdir():
                tree.place(member.name).mkdir(exist_ok=True)
            elif member.issym():
                tree.links[tree.place(member.name)] = member.linkname
            elif member.islnk():
                original, path = tree.place(member.linkname), tree.place(member.name)
                if path != original:  # tar stores a file named twice as a link to itself
                    path.hardlink_to(original)
            elif member.isfile() and (source := tar.extractfile(member)):
                tree.write(member.name, source, member.mode)
            else:
                raise _unsafe(member.name, "is a device or a pipe")
        _check_end(tar)


def _check_end(tar: tarfile.TarFile) -> None:
    """Raise EOFError unless the tar ends properly.

    `tarfile` takes a missing or damaged header for the end, and stops short of gzip's CRC.
    """
    stream = tar.fileobj
    if stream is None or stream.tell() < tar.offset + tarfile.BLOCKSIZE:
        raise EOFError
    while block := stream.read(BLOCK):
        if block.strip(b"\0"):
            raise EOFError


def _unzip(archive: Path, tree: _Tree) -> None:
    with zipfile.ZipFile(archive) as zipped:
        for member in zipped.infolist():
            mode = member.external_attr >> 16
            if member.is_dir():
                tree.place(member.filename).mkdir(exist_ok=True)
                continue
            try:
                source = zipped.open(member)
            except RuntimeError:
                raise _unsafe(member.filename, "is encrypted or oddly compressed") from None
            if stat.S_ISLNK(mode):
                with source:
                    tree.links[tree.place(member.filename)] = os.fsdecode(source.read(4096))
            else:
                tree.write(member.filename, source, mode)
