"""A change to a file behind a `wav.scp` command or a pipe is seen, or said to be unknowable."""

import os
import re
import shutil

import numpy as np
import pytest
import soundfile

from support import read_table, write_table
from tunes import RATE, whistle
from werflow.common.errors import WerflowError
from werflow.corpus import audio
from werflow.corpus.shell import Shell
from werflow.kaldi import install
from werflow.kaldi.ark import write_ark
from werflow.pipeline.rehearsal import rehearse


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def set_command(project, command):
    path = project / "data/test/wav.scp"
    write_table(path, read_table(path) | {"test0": command})


def features(project):
    return {step.key for step in project.steps("features") if step.at["set"] == "test"}


def rerecord(project, name="audio/test0.wav"):
    soundfile.write(project / name, whistle("another take", [2, 1, 0]), RATE)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("WHERE", "d")
    (tmp_path / "d").mkdir()
    for name in ("a", "b", "d/c", "d/e", "my file", "log"):
        (tmp_path / name).write_bytes(b"\0")
    write_table("t.scp", {"x": "a:12[0:3]", "y": "cat b |", "z": "scp:t.scp"})
    return tmp_path


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cat a|head -c 9|", "a"),
        ("cat 'my file' 2>log |", "my file"),
        ("cat <a; cat b >>log |", "a,b"),
        ("dd if=a of=/dev/stdout |", "a"),
        ("cat d/* |", "d/c,d/e"),
        ("cat d/{e,c} |", "d/e,d/c"),
        ("cat $WHERE/c ${WHERE}/e |", "d/c,d/e"),
        ("cat ~/a |", "a"),
        ("(cd d && cat c) |", "d/c"),
        ("nice -n 5 cat a |", "a"),
        ("cat <(cat a) |", "a"),
        ("wav-copy a:7 - |", "a"),
        ("ffmpeg -i 'concat:a|b' -f wav - |", "a,b"),
        ("wav-reverberate --impulse='cat d/c |' --additive-signals='cat a |,cat b |' - - |",
         "d/c,a,b"),
        ("apply-cmvn --utt2spk=ark:d/c 'scp:t.scp' ark:- ark:-", "d/c,t.scp,a,b"),
        ('transform-feats "ark,s,cs:cat d/[ce]|" ark:- ark:-', "d/c,d/e"),
        ("transform-feats 'ark:gunzip -c a |' ark:- ark:-", "a"),
    ],
)  # fmt: skip
def test_the_files_that_a_command_names(folder, command, files):
    reads = Shell().reads(command)
    assert list(dict.fromkeys(map(os.path.relpath, reads.files))) == files.split(",")
    assert not reads.doubt


@pytest.mark.parametrize(
    "command",
    [
        "./run a |",
        "env X=1 ./run |",
        "python3 -m decode a |",
        "cat a | xargs cat |",
        "cat $(cat a) |",
        "cat `cat a` |",
        "cat $UNSET_IN_TESTS/a |",
        "ffmpeg -f concat -i a -f wav - |",
        "tar -cO ./d |",
        "copy-feats 'scp:head a |' ark:-",
    ],
)
def test_commands_that_may_read_anything(folder, command):
    script(folder / "run", "true")
    assert Shell().reads(command).doubt


@pytest.mark.parametrize(
    ("command", "doubted"),
    [
        ("cat audio/test[0].wav |", False),
        ("cat 'audio/test0.wav'|", False),
        ("bin/literal |", True),
        ("sh bin/by-name test0 |", True),
        ("bin/nested |", True),
        ("cat $(cat list) |", True),
    ],
)
def test_a_file_behind_a_command(tunes, command, doubted):
    script(tunes / "bin/literal", "cat audio/test0.wav")
    script(tunes / "bin/by-name", 'cat "audio/$1.wav"')
    script(tunes / "bin/nested", 'sh "$(dirname "$0")/literal"')
    (tunes / "list").write_text("audio/test0.wav\n")
    set_command(tunes, command)
    before = features(tunes)
    assert len(tunes.plan().warnings) == doubted
    (tunes / "unrelated").touch()
    assert features(tunes) == before
    rerecord(tunes)
    assert len(features(tunes) - before) == 1


def test_what_cannot_be_known_is_said_and_can_be_declared(tunes):
    script(tunes / "play", 'cat "$(echo oidua | rev)/$1.wav"')
    set_command(tunes, "./play test0 |")
    (warning,) = tunes.plan().warnings
    assert re.match(r"data/test/wav.scp:1: the command runs ./play, .*`reads: \[", warning)
    for reads in ("audio/test0.wav", ["audio/t*0.wav"], ["audio"]):
        tunes.configure(datasets={"test": {"reads": reads}})
        assert not tunes.plan().warnings
        before, original = features(tunes), (tunes / "audio/test0.wav").read_bytes()
        rerecord(tunes)
        assert features(tunes) != before
        (tunes / "audio/test0.wav").write_bytes(original)
    tunes.configure(datasets={"test": {"reads": ["audio/typo*"]}})
    assert "reads: no file is named audio/typo*" in tunes.problems()


def test_a_variable_counts_by_its_value(tunes, monkeypatch):
    set_command(tunes, "head -c $BYTES audio/test0.wav |")
    monkeypatch.setenv("BYTES", "9000")
    before = features(tunes)
    monkeypatch.setenv("BYTES", "12000")
    assert features(tunes) != before


def test_every_command_is_tried_and_its_length_is_known(tunes):
    commands = {f"test{n}": f"cat audio/test{n}.wav |" for n in range(4)}
    write_table(tunes / "data/test/wav.scp", commands | {"test1": "head -c 8044 audio/test1.wav |"})
    assert tunes.plan().corpora["default"].frames("test") == 3 * 135 + 50
    write_table(tunes / "data/test/wav.scp", commands | {"test3": "cat audio/gone.wav |"})
    assert re.search("wav.scp:4: utterance 'test3': .*gone.wav", tunes.problems())


def test_a_command_that_never_stops_printing(monkeypatch):
    monkeypatch.setattr(audio, "MAX_PRINTED", 2**20)
    with pytest.raises(WerflowError, match="prints over 1,048,576 bytes"):
        audio.probe("cat /dev/zero |")


def test_commands_and_paths_start_at_the_base(tunes):
    set_command(tunes, "cat audio/test0.wav |")
    (tunes / "the corpus/audio").mkdir(parents=True)
    for number in range(4):
        shutil.move(tunes / f"audio/test{number}.wav", tunes / "the corpus/audio")
    tunes.configure(datasets={"test": {"base": "the corpus", "channel": 0}})
    before = features(tunes)
    rerecord(tunes, "the corpus/audio/test0.wav")
    assert features(tunes) != before


@pytest.fixture
def archived(tunes):
    """Features in place of audio, and a matrix to transform them with."""
    draw = np.random.default_rng(0)
    for name in ("train", "dev", "test"):
        keys = read_table(scp := tunes / f"data/{name}/wav.scp")
        offsets = write_ark(tunes / f"{name}.ark", ((k, draw.normal(size=(90, 5))) for k in keys))
        write_table(scp.with_name("feats.scp"), {k: f"{name}.ark:{offsets[k]}" for k in keys})
        scp.unlink()
    write_ark(tunes / "trans.1", [(f"test{n}", np.eye(5)) for n in range(4)])
    tunes.configure(gmm={"features": {"deltas": 0}}, features={"deltas": 0})
    return tunes


def set_pipe(project, pipe):
    archives = {"features": {"scp": "data/test/feats.scp", "pipe": pipe}}
    project.configure(datasets={"test": {"archives": archives}})


def rehearsed(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    corpus = rehearse(project.plan().corpora["default"], install.locate)
    return "\n".join(message for kind in corpus.survey.problems.errors.values() for message in kind)


def test_a_file_in_a_quoted_specifier_of_a_pipe(archived, monkeypatch):
    set_pipe(archived, 'transform-feats "ark:cat trans.*|" ark:- ark:-')
    before = features(archived)
    assert not rehearsed(archived, monkeypatch)
    write_ark(archived / "trans.1", [(f"test{n}", 2 * np.eye(5)) for n in range(3)])
    assert features(archived) != before
    assert "stream 'features': utterance 'test3' has no" in rehearsed(archived, monkeypatch)


@pytest.mark.parametrize(
    ("pipe", "expected"),
    [
        ("copy-featz ark:- ark:-", "copy-featz: command not found"),
        ("select-feats 0-2 ark:- ark:-", "the features have 3 columns, but those of data/train"),
    ],
)
def test_the_check_tries_a_pipe(archived, monkeypatch, pipe, expected):
    set_pipe(archived, pipe)
    assert expected in rehearsed(archived, monkeypatch)


def test_streams_of_different_lengths(archived):
    keys = read_table(archived / "data/dev/text")
    offsets = write_ark(archived / "short.ark", ((key, np.ones((89, 5))) for key in keys))
    write_table(archived / "short.scp", {key: f"short.ark:{offsets[key]}" for key in keys})
    archived.configure(datasets={"dev": {"archives": {"features": {"scp": "short.scp"}}}})
    assert "'dev0' has 90 frames, but 89 at short.scp:1" in archived.problems()


def test_text_that_has_lost_half_its_lines_beside_features(archived):
    text = read_table(path := archived / "data/test/text")
    write_table(path, {key: text[key] for key in ("test0", "test1")})
    assert re.findall(r"data/test/text: no line for utterance '(\w+)'", archived.problems()) == [
        "test2",
        "test3",
    ]
