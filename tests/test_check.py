"""Faults in a user's files are found before any work, with their place and a cure."""

import gzip
import os
import re
import shutil

import numpy as np
import pytest
import soundfile

from support import read_table, write_table
from werflow.cli.preflight import check_shapes
from werflow.common.errors import WerflowError
from werflow.kaldi.ark import ScpEntry, read_matrix, write_ark
from werflow.kaldi.vectors import format_vector, read_vectors


@pytest.fixture
def audio(trained, tmp_path):
    return trained.copy(tmp_path / "audio", results=False)


@pytest.fixture
def given(trained_from_kaldi, tmp_path):
    return trained_from_kaldi.copy(tmp_path / "given", results=False)


def keys(project, name):
    return list(read_table(project / f"data/{name}/text"))


def append(path, text):
    with open(path, "a") as stream:
        stream.write(text)


def rewrite_alignments(project, name, change):
    for path in (project / f"exp/tri1_ali_{name}").glob("ali.*.gz"):
        changed = filter(None, (change(key, ids) for key, ids in read_vectors(path)))
        path.write_bytes(gzip.compress(b"".join(format_vector(*entry) for entry in changed)))


def replace_matrix(project, name, change):
    scp = read_table(path := project / f"data/{name}/feats.scp")
    key = list(scp)[2]
    matrix = change(read_matrix(ScpEntry.parse(str(project / scp[key]))))
    write_table(
        path, scp | {key: f"new.ark:{write_ark(project / 'new.ark', [(key, matrix)])[key]}"}
    )
    return key


def test_a_sound_corpus_is_summarised(audio):
    output = audio.werflow("check").stdout
    assert re.search(r"test: 16 utterances, 4 speakers, 0\.\d minutes\nNo errors", output)


def test_every_problem_is_reported_at_once(audio):
    a, b, c, d = keys(audio, "train")[:4]
    (audio / f"audio/{a}.flac").write_bytes(b"")
    os.truncate(path := audio / f"audio/{b}.flac", path.stat().st_size // 2)
    soundfile.write(audio / f"audio/{c}.flac", np.zeros(40), 8000)
    (audio / f"audio/{d}.flac").unlink()
    append(audio / "data/dev/text", f"{keys(audio, 'dev')[0]} again\nghost boo\n")
    append(audio / "lexicon.txt", "mute\n")
    append(audio / "data/test/wav.scp", "\x1b[32mgreen a.wav\n")
    audio.configure(lm="missing.arpa", score={"map": "missing.map"})
    report = audio.problems()
    for expected in [
        rf"data/train/wav.scp:1: utterance '{a}': .* not readable as audio",
        rf"data/train/wav.scp:2: utterance '{b}': .*Copy it again",
        rf"data/train/wav.scp:3: utterance '{c}': the audio is empty",
        rf"data/train/wav.scp:4: utterance '{d}': .* no such file",
        r"data/dev/text:17: the id .* is already on line 1",
        r"data/dev/text:18: utterance 'ghost' has no audio",
        r"lexicon.txt:\d+: 'mute' has no phones",
        r"data/test: the id .*green' holds an invisible character",
        r"missing.arpa: no such file",
        r"missing.map: no such file",
    ]:
        assert re.search(expected, report), report


def test_one_systematic_fault_does_not_bury_the_rest(audio):
    shutil.rmtree(audio / "audio")
    report = audio.problems()
    assert len(report.splitlines()) < 25
    assert "more like these" in report


def test_a_wav_cut_short(audio):
    key = keys(audio, "test")[0]
    soundfile.write(path := audio / f"audio/{key}.flac", np.zeros(8000), 8000, format="WAV")
    os.truncate(path, 9000)
    assert "the audio is cut short" in audio.problems()


def test_a_failing_command(audio):
    path = audio / "data/dev/wav.scp"
    write_table(path, {key: f"no-such-decoder {file} |" for key, file in read_table(path).items()})
    assert re.search(r"data/dev/wav.scp:1: .*no-such-decoder: command not found", audio.problems())


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("0 99", "ends at 99 s"),
        ("2 1", "cannot run from 2 to 1"),
        ("0,1 0,5", "expected an utterance"),
    ],
)
def test_segments(audio, line, expected):
    first, *rest = keys(audio, "dev")
    write_table(
        audio / "data/dev/segments", {first: f"{first} {line}"} | {k: f"{k} 0 -1" for k in rest}
    )
    assert re.search(f"data/dev/segments:1: .*{expected}", audio.problems())


def test_words_without_a_pronunciation_are_counted(audio):
    text = read_table(path := audio / "data/train/text")
    write_table(path, text | dict.fromkeys(keys(audio, "train")[:3], "press xyzzy [noise]"))
    (warning,) = audio.plan().warnings
    assert re.search(r"no pronunciation for 1 word \(3 of \d+ spoken\).*'xyzzy'", warning)
    (audio / "lexicon.txt").write_text("bonjour b o n\n")
    assert "Is the lexicon for this language" in audio.problems()


def test_a_test_utterance_that_is_also_in_train(audio):
    test, train = keys(audio, "test")[0], keys(audio, "train")[5]
    shutil.copyfile(audio / f"audio/{train}.flac", audio / f"audio/{test}.flac")
    assert re.search(f"also in the training set .* '{test}' .there '{train}'", audio.problems())


def test_a_training_set_without_text(audio):
    (audio / "data/train/text").unlink()
    assert "data/train: a training or dev set needs transcripts" in audio.problems()


def test_shapes_are_checked_before_the_gmm_is_trained(audio):
    check_shapes(audio.plan().corpora["default"])
    audio.configure(model={"networks": {"output": {"size": 7}}})
    with pytest.raises(WerflowError, match="N_out_pdf"):
        check_shapes(audio.plan().corpora["default"])


def test_missing_and_truncated_archives(given):
    (given / "data/dev/feats.ark").unlink()
    os.truncate(path := given / "data/test/feats.ark", path.stat().st_size - 10)
    report = given.problems()
    assert re.search(r"data/dev/feats.scp:1: .* data/dev/feats.ark: no such file", report)
    assert re.search(r"data/test/feats.scp:\d+: .* the archive is cut short", report)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda m: m * np.nan, "holds NaN"),
        (lambda m: m[:, :12], "12 columns, where others have 13"),
        (lambda m: m[:-1], r"has \d+ frames but \d+ labels in exp/tri1_ali_train/ali"),
    ],
)
def test_a_bad_matrix(given, change, expected):
    key = replace_matrix(given, "train", change)
    assert re.search(f"data/train/feats.scp:3: .*'{key}'.*{expected}", given.problems())


def test_alignments_of_another_set(given):
    given.configure(datasets={"dev": {"alignments": "exp/tri1_ali_train"}})
    assert "exp/tri1_ali_train and data/dev share no utterance" in given.problems()


def test_few_unaligned_utterances_are_counted_and_many_are_an_error(given):
    files = (given / "exp/tri1_ali_train").glob("ali.*.gz")
    aligned = sorted(key for path in files for key, _ in read_vectors(path))
    lost = aligned[132:]
    rewrite_alignments(given, "train", lambda key, ids: key not in lost and (key, ids))
    assert any("8 of 140 utterances" in warning for warning in given.plan().warnings)
    lost = aligned[80:]
    rewrite_alignments(given, "train", lambda key, ids: key not in lost and (key, ids))
    assert re.search("60 of 140 utterances.*max_unaligned", given.problems())


def test_a_truncated_alignment_and_a_missing_model(given):
    os.truncate(given / "exp/tri1_ali_train/ali.1.gz", 200)
    (given / "exp/tri1_ali_dev/final.mdl").unlink()
    report = given.problems()
    assert "ali.1.gz: the gzip data is cut short" in report
    assert "exp/tri1_ali_dev/final.mdl: no such file. Copy in the final.mdl" in report


def test_parts_of_different_hmms(given, trained):
    mono = trained / "results/work/default/gmm/mono/final.mdl"
    shutil.copyfile(mono, given / "exp/tri1_ali_train/final.mdl")
    report = given.problems()
    assert "tri1_ali_dev/final.mdl and exp/tri1_ali_train/final.mdl are different HMMs" in report
    assert "HCLG.fst and exp/tri1_ali_train/final.mdl are from different HMMs" in report
    assert "has transition ids outside" in report


def test_a_graph_of_a_smaller_hmm(given, trained, kaldi):
    """All its transition ids exist in the model, so only their meaning gives it away."""
    work, graph = trained / "results/work/default", given / "exp/tri1/graph/HCLG.fst"
    kaldi.run(["fstprint", work / "graph/HCLG.fst"], stdout=(text := kaldi.scratch / "graph.txt"))
    arcs = [line.split() for line in text.read_text().splitlines()]
    for arc in (arc for arc in arcs if len(arc) > 3):
        arc[2] = str(max(int(arc[2]) - 1, 0))
    text.write_text("".join(" ".join(arc) + "\n" for arc in arcs))
    kaldi.run(["fstcompile", text, graph])
    assert "are from different HMMs" in given.problems()


def test_a_vector_graph_is_accepted_and_a_cut_one_is_not(given, kaldi):
    graph = given / "exp/tri1/graph/HCLG.fst"
    kaldi.run(["fstconvert", "--fst_type=vector", graph], stdout=given / "vector.fst")
    (given / "vector.fst").rename(graph)
    assert given.stale()["decode_chunk"] == 3
    os.truncate(graph, graph.stat().st_size // 2)
    assert "HCLG.fst: not a const or vector FST, empty, or cut short" in given.problems()


@pytest.mark.parametrize("sign", ["lengths", "file"])
def test_a_chain_model(given, sign):
    if sign == "lengths":
        rewrite_alignments(given, "train", lambda key, ids: (key, ids[::3]))
    else:
        (given / "exp/tri1_ali_train/frame_subsampling_factor").write_text("3\n")
    assert "a chain model, whose frames are subsampled" in given.problems()
