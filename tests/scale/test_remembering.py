"""What is remembered of a corpus spares reading it, and never differs from a fresh look."""

import gzip
import json
import os
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from support import read_table, write_table
from werflow.common.errors import Problems
from werflow.corpus import audio
from werflow.corpus.selection import Selection
from werflow.engine import digests
from werflow.engine.digests import FileCache
from werflow.kaldi.ark import write_ark
from werflow.pipeline.data import sources
from werflow.pipeline.data.survey import Survey

KEYS = list("abcde")


class Recordings:
    line = "media/{}"
    table = Path("data/wav.scp")

    def write(self, key, value):
        soundfile.write(f"media/{key}", np.full(800, value / 1000), 8000, format="WAV")

    def survey(self, survey, folder):
        return survey.audio(Selection(folder)), survey.faults(Selection(folder))


class Commands(Recordings):
    line = "cat media/{} |"


class Matrices:
    line = "media/{}:2"
    table = Path("data/feats.scp")

    def write(self, key, value):
        write_ark(Path("media", key), [(key, np.full((3, 2), value))])

    def survey(self, survey, folder):
        scp, selection = Path(folder, "feats.scp"), Selection(folder, audio=False)
        return survey.matrices(scp, selection), survey.faults(selection, scp)


@pytest.fixture(params=[Recordings, Commands, Matrices])
def corpus(request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(digests, "SETTLE_NANOSECONDS", 0)
    corpus = request.param()
    Path("media").mkdir()
    for value, key in enumerate(KEYS):
        corpus.write(key, value)
    write_table(corpus.table, {key: corpus.line.format(key) for key in KEYS})
    return corpus


@pytest.fixture
def reads(monkeypatch):
    """The names of the media files that were read, in order."""
    names, probe, read_checked = [], audio.probe, sources.read_checked

    def noting(path, result):
        names.append(Path(path.removesuffix(" |")).name)
        return result

    monkeypatch.setattr(audio, "probe", lambda path, **_: noting(path, probe(path)))
    monkeypatch.setattr(sources, "read_checked", lambda e: noting(e.path, read_checked(e)))
    return names


def look(corpus, folder="data", remember=True):
    facts = FileCache(Path("cache" if remember else "none", "facts.json"))
    try:
        return corpus.survey(Survey(facts, Problems()), folder)
    finally:
        if remember:
            facts.save()


def tick():
    """Wait for the file system's clock, as these tests do not let files settle."""
    Path("clock").touch()
    before = os.stat("clock").st_ctime_ns
    while os.stat("clock").st_ctime_ns == before:
        Path("clock").touch()


def forge(corpus, key, value):
    """Other content, with the same size and modification time."""
    before = os.stat(f"media/{key}")
    tick()
    corpus.write(key, value)
    os.utime(f"media/{key}", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert digests.stamp(os.stat(f"media/{key}")) == digests.stamp(before)


def test_only_a_changed_file_is_read_again_even_with_its_size_and_time_kept(corpus, reads):
    before = look(corpus)
    assert look(corpus) == before
    forge(corpus, "c", 99)
    after = look(corpus)
    assert look(corpus) == after
    assert reads == [*KEYS, "c"]
    assert [k for k in KEYS if after[0].items[k] != before[0].items[k]] == ["c"]


def test_a_subset_in_another_folder_reads_nothing(corpus, reads):
    look(corpus)
    write_table(Path("subset", corpus.table.name), {"x": corpus.line.format("d")})
    assert list(look(corpus, "subset")[0].items) == ["x"]
    assert reads == KEYS


def test_files_that_were_away_are_not_read_again(corpus, reads):
    before = look(corpus)
    os.rename("media", "away")
    assert look(corpus)[1].errors
    os.rename("away", "media")
    assert look(corpus) == before
    assert reads == KEYS


def test_files_that_have_not_settled_are_not_remembered(corpus, reads, monkeypatch):
    monkeypatch.setattr(digests, "SETTLE_NANOSECONDS", 3600 * 10**9)
    assert look(corpus) == look(corpus)
    # What a command printed is remembered by its files' digests, which are taken anew.
    assert reads == (1 if isinstance(corpus, Commands) else 2) * KEYS


def test_an_interrupted_look_keeps_what_it_learnt(corpus, reads, monkeypatch):
    def interrupting(function):
        def call(*arguments, **options):
            if len(reads) == 3:
                raise KeyboardInterrupt
            return function(*arguments, **options)

        return call

    with monkeypatch.context() as patch:
        for module, name in [(audio, "probe"), (sources, "read_checked")]:
            patch.setattr(module, name, interrupting(getattr(module, name)))
        with pytest.raises(KeyboardInterrupt):
            look(corpus)
    assert list(look(corpus)[0].items) == reads == KEYS


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
        lambda text: json.dumps(json.loads(text) | {"format": 0}),
        lambda text: json.dumps(json.loads(text) | {"columns": [["a"], [], []]}),
    ],
)
def test_a_damaged_ledger_is_made_again(corpus, reads, damage):
    before = look(corpus)
    for ledger in Path("cache").glob("*/*.gz"):
        text = gzip.decompress(ledger.read_bytes()).decode()
        ledger.write_bytes(gzip.compress(damage(text).encode()))
    assert look(corpus) == look(corpus) == before
    assert reads == 2 * KEYS


def test_a_link_turned_to_a_twin_of_the_same_size_and_times_is_seen(tmp_path, monkeypatch):
    def coarse_stat(path):
        status = os.stat(path)
        times = {"st_mtime_ns": 0, "st_ctime_ns": 0}
        return SimpleNamespace(st_size=status.st_size, st_ino=status.st_ino, **times)

    monkeypatch.setattr(digests, "os", SimpleNamespace(stat=coarse_stat))
    link = tmp_path / "link"
    for twin in (tmp_path / "one", tmp_path / "two"):
        twin.write_text(twin.name)
        link.unlink(missing_ok=True)
        link.symlink_to(twin)
        facts = FileCache(tmp_path / "facts.json")
        assert facts.digest(str(link)) == digests.digest_file(twin)
        facts.save()


def test_a_recording_is_read_once_for_all_its_segments(tmp_path, monkeypatch, reads):
    monkeypatch.chdir(tmp_path)
    soundfile.write("long.wav", np.zeros(8000), 8000)
    write_table("data/wav.scp", {"long": "long.wav"})
    write_table("data/segments", {"a": "long 0 0.25", "b": "long 0.25 -1"})
    items = look(Recordings())[0].items
    assert (items["a"].frames, items["b"].frames, reads) == (25, 75, ["long.wav"])
    assert items["a"].digest != items["b"].digest


def edit(corpus, draw):
    key, other = draw.sample(KEYS, 2)
    table, media = read_table(corpus.table), Path("media", key)
    tick()
    match draw.choice(["write", "write", "copy", "break", "delete", "drop", "point", "shuffle"]):
        case "write":
            corpus.write(key, draw.randrange(500))
        case "copy" if Path("media", other).exists():
            shutil.copy2(Path("media", other), media)
        case "break":
            media.write_bytes(b"?")
        case "delete":
            media.unlink(missing_ok=True)
        case "drop" if len(table) > 1:
            table.pop(key, None)
        case "point":
            table[key] = corpus.line.format(other)
        case "shuffle":
            table = dict(draw.sample(list(table.items()), len(table)))
    write_table(corpus.table, table)


def test_after_any_edits_the_remembered_corpus_is_the_fresh_one(corpus):
    draw = random.Random(0)
    for _ in range(50):
        edit(corpus, draw)
        assert look(corpus) == look(corpus) == look(corpus, remember=False)
