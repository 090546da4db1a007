import io
import os
import random
import stat
import tarfile
import zipfile

import pytest

from werflow.common.errors import WerflowError
from werflow.remote.storage import unpack

AUDIO = random.Random(0).randbytes(4096)
FILE, LINK, HARD, PIPE = tarfile.REGTYPE, tarfile.SYMTYPE, tarfile.LNKTYPE, tarfile.FIFOTYPE
CORPUS = [("./c/a.wav", FILE, AUDIO), ("c/é/b.wav", FILE, AUDIO), ("c/l.wav", LINK, "é/../a.wav")]


def pack(path, entries, kind="tar"):
    if kind == "zip":
        with zipfile.ZipFile(path, "w") as zipped:
            for name, sort, content in entries:
                info = zipfile.ZipInfo(name)
                info.external_attr = (stat.S_IFLNK if sort == LINK else 0o4755) << 16
                zipped.writestr(info, content)
        return path
    with tarfile.open(path, f"w:{kind}".replace("tar", "")) as tar:
        for name, sort, content in entries:
            info = tarfile.TarInfo(name)
            info.type, info.mode = sort, 0o4755
            if sort == FILE:
                info.size = len(content)
            else:
                info.linkname = content
            tar.addfile(info, io.BytesIO(content) if sort == FILE else None)
    return path


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "data/corpus").mkdir(parents=True)
    (tmp_path / "data/corpus/old").write_text("old")
    (tmp_path / "data/victim").write_text("safe")
    return tmp_path / "data/corpus"


def assert_untouched(folder):
    files = {path.name: path.is_file() and path.read_text() for path in folder.parent.rglob("*")}
    assert files == {"corpus": False, "old": "old", "victim": "safe"}


@pytest.mark.parametrize("kind", ["tar", "gz", "bz2", "xz", "zip"])
def test_every_format_replaces_the_folder_whatever_its_name(tmp_path, folder, kind):
    unpack(pack(tmp_path / "download", CORPUS, kind), folder)
    assert sorted(os.listdir(folder.parent)) == ["corpus", "victim"]
    assert os.listdir(folder) == ["c"]
    assert [(folder / name).read_bytes() for name, _, _ in CORPUS] == [AUDIO] * 3
    assert (folder / "c/a.wav").stat().st_mode & (stat.S_IXUSR | stat.S_ISUID) == stat.S_IXUSR


def test_hard_links_inside_the_archive_work(tmp_path, folder):
    unpack(pack(tmp_path / "a", [("a", FILE, AUDIO), ("a", HARD, "a"), ("b", HARD, "a")]), folder)
    assert (folder / "b").read_bytes() == AUDIO


ESCAPES = {
    "parent": [("../victim", FILE, b"x")],
    "absolute": [("{data}/victim", FILE, b"x")],
    "link out": [("l", LINK, "../victim")],
    "through a link": [("l", LINK, ".."), ("l/victim", FILE, b"x")],
    "over a link": [("l", LINK, "{data}/victim"), ("l", FILE, b"x")],
    "link in a link": [("l", LINK, ".."), ("l/planted", LINK, "victim")],
    "chain": [("a/up", LINK, ".."), ("l", LINK, "a/up/../victim")],
    "hard link": [("l", HARD, "../victim"), ("l", FILE, b"x")],
    "pipe": [("p", PIPE, "")],
}


@pytest.mark.parametrize(
    ("case", "kind"),
    [(case, "tar") for case in ESCAPES] + [(case, "zip") for case in list(ESCAPES)[:4]],
)
def test_nothing_gets_out_of_the_folder(tmp_path, folder, case, kind):
    def fill(value):
        return value.format(data=folder.parent) if isinstance(value, str) else value

    entries = [("fine", FILE, b"x")] + [tuple(map(fill, entry)) for entry in ESCAPES[case]]
    with pytest.raises(WerflowError, match=r"its entry .* Nothing was unpacked"):
        unpack(pack(tmp_path / "a", entries, kind), folder)
    assert_untouched(folder)


def flip(data, place):
    return data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :]


@pytest.mark.parametrize(
    ("kind", "damage"),
    [
        *[(kind, lambda data: data[:3000]) for kind in ("tar", "gz", "bz2", "xz", "zip")],
        *[(kind, lambda data: flip(data, 2000)) for kind in ("gz", "bz2", "xz", "zip")],
        ("tar", lambda data: data[:4608]),  # exactly between two files
        ("tar", lambda data: flip(data, 4610)),  # in the second header
        ("tar", lambda data: b"<html>Please log in</html>"),
        ("tar", lambda data: b""),
    ],
)
def test_a_damaged_archive_never_gives_part_of_a_corpus(tmp_path, folder, kind, damage):
    archive = pack(tmp_path / "a", CORPUS, kind)
    archive.write_bytes(damage(archive.read_bytes()))
    with pytest.raises(WerflowError, match="not a whole zip or tar"):
        unpack(archive, folder)
    assert_untouched(folder)


def test_an_archive_does_not_replace_itself(folder):
    with pytest.raises(WerflowError, match="Move it out"):
        unpack(pack(folder / "a.tar", CORPUS), folder)
    assert (folder / "a.tar").exists()
