"""Files as people have them give the clean file's result."""

import csv
import gzip
import random
import re
import shutil
import unicodedata

import numpy as np
import pytest
import soundfile
import soxr

from support import raw_features, read_table, write_table
from werflow.common.errors import Problems
from werflow.config.data import Features
from werflow.corpus.arpa import read_ngrams
from werflow.corpus.datasets import read_dataset
from werflow.kaldi.ark import ScpEntry, read_matrix

FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "bom": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 without a mark": lambda text: text.encode("utf-16-le"),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "blanks": lambda text: ("\n" + text.replace("\n", "  \n\n")).rstrip().encode(),
    "any order": lambda t: "".join(
        random.Random(0).sample(x := t.splitlines(True), len(x))
    ).encode(),
}
MFCC = Features(type="mfcc", sample_rate=8000, mel_bins=23, cepstra=13, dither=1.0)


def keys_of(project):
    """Equal keys mean equal results: a key digests all that its job reads."""
    return {step.key for step in project.steps("score")}


@pytest.fixture
def fresh(trained, tmp_path):
    return trained.copy(tmp_path / "fresh", results=False)


@pytest.mark.parametrize("form", FORMS)
def test_tables_and_lexicon(project, form):
    for path in [*(project / "data").glob("*/*"), project / "lexicon.txt"]:
        path.write_bytes(FORMS[form](path.read_text()))
    assert not project.stale()


@pytest.mark.parametrize("form", ["crlf", "bom", "utf-16", "blanks"])
def test_config_and_kaldis_lists(kaldi_project, form):
    for path in [*(kaldi_project / "data").glob("*/*.scp"), kaldi_project / "config/config.yaml"]:
        path.write_bytes(FORMS[form](path.read_text()))
    assert not kaldi_project.stale()


def test_accents_composed_or_not(fresh):
    def respell(paths, old, new):
        for path in paths:
            path.write_text(re.sub(rf"(?<!\S){old}(?!\S)", new, path.read_text()))

    texts, lexicon = list((fresh / "data").glob("*/text")), [fresh / "lexicon.txt"]
    respell(texts + lexicon, "press", "préss")
    clean = keys_of(fresh)
    respell(lexicon + texts[:1], "préss", unicodedata.normalize("NFD", "préss"))
    assert keys_of(fresh) == clean


@pytest.mark.parametrize("form", ["upper", "cmudict", "lexiconp"])
def test_kinds_of_lexicon(project, form):
    lines, seen = [";;; # CMUdict  --  Major Version: 0.07"] * (form == "cmudict"), []
    for word, phones in (
        x.split(None, 1) for x in (project / "lexicon.txt").read_text().splitlines()
    ):
        variant = f"({seen.count(word) + 1})" if word in seen else ""
        seen.append(word)
        lines.append(
            {
                "upper": f"{word.upper()} {phones}",
                "cmudict": f"{word}{variant}  {phones}" + " # place, name" * (len(seen) % 2),
                "lexiconp": f"{word}\t1.0\t{phones}",
            }[form]
        )
    (project / "lexicon.txt").write_text("\n".join(lines))
    assert not project.stale()


def test_an_arpa_file_gzipped_in_capitals_and_under_prose(project):
    clean = project / "results/work/default/lm/lm.arpa"
    lines = [
        x if x.startswith(("\\", "ngram")) else x.upper() for x in clean.read_text().splitlines()
    ]
    text = "It starts at \\data\\ below.\r\n" + "\r\n".join(lines).replace("S>", "s>")
    (project / "the lm.gz").write_bytes(gzip.compress(text.encode()))
    assert len(list(read_ngrams(project / "the lm.gz"))) == len(list(read_ngrams(clean)))
    graph = "results/work/default/graph/HCLG.fst"
    expected = (project / graph).read_bytes()
    project.configure(lm="the lm.gz")
    assert project.stale()["graph"]
    project.make("graph")
    assert (project / graph).read_bytes() == expected


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [
        (["wav_filename", "transcript", "speaker"], ","),
        (["path", "sentence", "client_id"], "\t"),
        (["Path", "Text", "Speaker"], ";"),
    ],
)
def test_a_manifest(project, header, delimiter):
    tables = [read_table(project / "data/train" / name) for name in ("wav.scp", "text", "utt2spk")]
    with open(project / "my train.csv", "w", encoding="utf-8-sig", newline="") as stream:
        writer = csv.writer(stream, delimiter=delimiter)
        writer.writerows(
            [[*header, "size"], *([*(t[key] for t in tables), 1] for key in tables[0])]
        )
    project.configure(datasets={"train": {"dir": "my train.csv"}})
    assert set(project.stale()) == {"wer"}


def test_a_librispeech_folder(tmp_path):
    (chapter := tmp_path / "dev-clean/84/121123").mkdir(parents=True)
    (chapter / "84-121123.trans.txt").write_text("84-121123-0001 GO DO\n84-121123-0000 YOU HEAR\n")
    utterances = read_dataset(str(tmp_path), Problems())
    assert [(u.id, u.speaker, u.text, u.audio) for u in utterances] == [
        ("84-121123-0000", "84-121123", "YOU HEAR", str(chapter / "84-121123-0000.flac")),
        ("84-121123-0001", "84-121123", "GO DO", str(chapter / "84-121123-0001.flac")),
    ]


def mfcc(source, span=None):
    return raw_features(source, MFCC, span)


@pytest.fixture
def speech(trained):
    return min((trained / "audio").iterdir())


@pytest.mark.parametrize("form", ["WAV", "NIST", "AIFF", "stereo", "float", "command", "segment"])
def test_lossless_audio(speech, tmp_path, form):
    samples, rate = soundfile.read(speech)
    source, span = tmp_path / "a $(b) 'c'.x", None
    if form == "command":
        source = f"cat '{speech}' |"
    elif form == "segment":
        soundfile.write(source, np.pad(samples, rate), rate, format="WAV")
        span = (1.0, 1 + len(samples) / rate)
    else:
        data = np.stack([samples] * 2, axis=1) if form == "stereo" else samples
        subtype = "FLOAT" if form == "float" else "PCM_16"
        soundfile.write(source, data, rate, subtype, format=form if form.isupper() else "WAV")
    np.testing.assert_array_equal(mfcc(source, span), mfcc(speech))


@pytest.mark.parametrize(("kind", "rate"), [("WAV", 44100), ("OGG", 16000), ("MP3", 48000)])
def test_resampled_and_lossy_audio(speech, tmp_path, kind, rate):
    samples, native = soundfile.read(speech)
    soundfile.write(tmp_path / "a", soxr.resample(samples, native, rate), rate, format=kind)
    got, clean = mfcc(tmp_path / "a"), mfcc(speech)
    assert got.shape == clean.shape
    assert np.corrcoef(got[:, 1:].ravel(), clean[:, 1:].ravel())[0, 1] > 0.97


@pytest.mark.parametrize(
    ("program", "specifier"),
    [
        (["copy-feats"], "ark,scp"),
        (["copy-feats"], "ark,t,scp"),
        *(
            (["copy-feats", "--compress=true", f"--compression-method={m}"], "ark,scp")
            for m in (2, 3, 5)
        ),
        (["compute-cmvn-stats"], "ark,scp"),
    ],
)
def test_every_ark_encoding(trained_from_kaldi, kaldi, program, specifier):
    ark, scp = kaldi.scratch / "my a.ark", kaldi.scratch / "a.scp"
    kaldi.run(
        [*program, f"ark:{trained_from_kaldi / 'data/dev/feats.ark'}", f"{specifier}:{ark},{scp}"]
    )
    entry = list(read_table(scp).values())[3]
    for suffix in ("", "[1:1]", "[0:1,2:5]", "[:,3:3]"):
        scp.write_text(f"key {entry}{suffix}\n")
        rows = kaldi.run(["copy-feats", f"scp:{scp}", "ark,t:-"])
        expected = [row.strip(" ]").split() for row in rows.splitlines()[1:]]
        np.testing.assert_allclose(
            read_matrix(ScpEntry.parse(entry + suffix)),
            np.array(expected, float),
            rtol=1e-5,
            atol=1e-4,
        )


def test_ids_and_paths_never_become_shell_syntax(project):
    """Commands, segments and awkward names in one run, which must score as the plain set does."""
    expected, data = project.result(), project / "data/test"
    text, audio, speakers = (read_table(data / name) for name in ("text", "wav.scp", "utt2spk"))
    names = {key: f"$(touch${{IFS}}pwned);'é`{key}|" for key in text}
    sources = {}
    for number, key in enumerate(text):
        odd = f"audio/a b;$(touch pwned) {number}.flac"
        shutil.copyfile(project / audio[key], project / odd)
        sources[f"rec{number}"] = odd if number % 2 else f"cat {audio[key]} |"
    write_table(data / "wav.scp", sources)
    write_table(data / "segments", {names[key]: f"rec{n} 0 -1" for n, key in enumerate(text)})
    write_table(data / "text", {names[key]: text[key] for key in text})
    write_table(data / "utt2spk", {names[key]: speakers[key] for key in text})
    project.run()
    assert project.result() == expected
    assert set(read_table(project / "results/default/decode/test/hyp.txt")) == set(names.values())
    assert not list(project.folder.rglob("pwned"))
