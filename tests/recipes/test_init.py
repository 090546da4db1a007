"""Each recipe, from a small tree in its publisher's layout to `werflow check`."""

import gzip
import io
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import soundfile
from typer.testing import CliRunner

from storage.loopback import Reply, isolate, serving, tar
from support import read_table
from werflow.cli import app
from werflow.cli.init import Recipe, init
from werflow.common.errors import WerflowError
from werflow.scoring.tokens import Tokenizer, read_map
from werflow.tools.recipes import timit

TEST_SPEAKERS = ("faks0", "mdab0", "mstk0")  # dev, core test, and neither
LEXICON = b"GO G OW\nYES Y EH S\n"
LM = b"\\data\\\nngram 1=4\n\\1-grams:\n-99 <s>\n-0.5 </s>\n-0.5 GO\n-0.5 YES\n\\end\\\n"


@pytest.fixture(autouse=True)
def folder(monkeypatch, tmp_path):
    isolate(monkeypatch, tmp_path)
    (tmp_path / "my work").mkdir()
    monkeypatch.chdir(tmp_path / "my work")
    return tmp_path / "my work"


def noise(name):
    return np.random.default_rng(list(name.encode())).integers(-3000, 3000, 16000, dtype="int16")


def audio(name, kind):
    stream = io.BytesIO()
    soundfile.write(stream, noise(name), 16000, format=kind)
    return stream.getvalue()


@contextmanager
def publishing(files):
    with serving(lambda r: Reply(body=files[r.path]) if r.path in files else Reply(404)) as url:
        yield url


def checked():
    """Each set's number of utterances, according to `werflow check`."""
    said = CliRunner().invoke(app, ["check"], catch_exceptions=False).stdout
    assert said.endswith("No errors found.\n")
    return {name: int(count) for name, count in re.findall(r"^(\w+): (\d+) utter", said, re.M)}


def an4_tree():
    files = {
        "LICENSE": b"terms",
        "etc/an4.dic": LEXICON,
        "etc/an4.lm": LM,
        "etc/an4_train.transcription": b"<s> YES </s> (an251-fash-b)\n"
        b"<s> GO </s> (cen1-fash-b)\n<s> GO YES </s> (an38-fejs-b)\n",
        "etc/an4_test.transcription": b"YES GO (an406-fcaw-b)\n",
    }
    train = ["fash/an251-fash-b", "fash/cen1-fash-b", "fejs/an38-fejs-b"]
    for name in [*(f"an4_clstk/{name}" for name in train), "an4test_clstk/fcaw/an406-fcaw-b"]:
        files[f"wav/{name}.wav"] = audio(name, "WAV")
    return {f"an4-main/{name}": data for name, data in files.items()}


def test_an4(folder):
    with publishing({"/an4.tar.gz": tar(an4_tree())}) as url:
        init(folder, Recipe.AN4, f"{url}/an4.tar.gz")
    assert checked() == {"train": 2, "dev": 1, "test": 1}
    assert read_table("data/dev/text") == {"fejs-an38-b": "GO YES"}
    assert read_table("data/test/utt2spk") == {"fcaw-an406-b": "fcaw"}
    assert read_table("data/dev/wav.scp") == {"fejs-an38-b": "audio/fejs/fejs-an38-b.flac"}
    samples, _ = soundfile.read("audio/fejs/fejs-an38-b.flac", dtype="int16")
    assert np.array_equal(samples, noise("an4_clstk/fejs/an38-fejs-b"))
    with pytest.raises(WerflowError, match=r"an4\.dic.* would be overwritten"):
        init(folder, Recipe.AN4, f"{url}/an4.tar.gz")


@pytest.mark.parametrize(
    ("recipe", "parts"),
    [
        (Recipe.MINI_LIBRISPEECH, ["31/train-clean-5", "31/dev-clean-2", "12/test-clean"]),
        (Recipe.LIBRISPEECH, ["12/train-clean-100", "12/dev-clean", "12/test-clean"]),
    ],
)
def test_librispeech(folder, recipe, parts):
    files = {"/11/librispeech-lexicon.txt": LEXICON}
    files["/11/3-gram.pruned.3e-7.arpa.gz"] = gzip.compress(LM)
    for reader, part in enumerate(parts, 1):
        chapter = f"LibriSpeech/{part[3:]}/{reader}/198"
        keys = [f"{reader}-198-{number:04}" for number in range(4 - reader)]
        tree = {f"{chapter}/{key}.flac": audio(key, "FLAC") for key in keys}
        tree[f"{chapter}/{reader}-198.trans.txt"] = "".join(f"{k} GO YES\n" for k in keys).encode()
        files[f"/{part}.tar.gz"] = tar(tree | {"LibriSpeech/README.TXT": b"terms"})
    with publishing(files) as url:
        init(folder, recipe, url)
        # The checksums are those of the real archives.
        config = re.sub(r"&sha256=[0-9a-f]{64}", "", Path("config/config.yaml").read_text())
        assert set(re.findall(r"\w+://[^/]+", config)) == {url}
        Path("config/config.yaml").write_text(config)
        assert checked() == {"train": 3, "dev": 2, "test": 1}


def timit_tree(spell=str.upper):
    phones = b"0 9 h#\n9 20 q\n20 30 ao\n30 40 kcl\n40 50 k\n50 60 ax-h\n60 70 h#\n"
    speakers = ["train/dr1/fcjf0", "train/dr2/marc0", *(f"test/dr1/{s}" for s in TEST_SPEAKERS)]
    files = {"timit/doc/prompts.txt": b""}
    for name in (f"timit/{s}/{sentence}" for s in speakers for sentence in ("sa1", "si6", "sx37")):
        files |= {
            f"{name}.wav": audio(name, "NIST"),
            f"{name}.phn": phones,
            f"{name}.txt": b"0 70 A.",
        }
    return {spell(name): data for name, data in files.items()}


def write_tree(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return str(root)


@pytest.mark.parametrize("served", [True, False])
def test_timit(folder, tmp_path, served):
    copy = write_tree(tmp_path / "LDC 93S1", timit_tree(str.lower))
    with publishing({"/timit.tgz": tar(timit_tree())}) as url:
        init(folder, Recipe.TIMIT, f"{url}/timit.tgz" if served else copy)
    assert checked() == {"train": 4, "dev": 2, "test": 2}
    assert read_table("data/test/text")["mdab0_sx37"] == "sil ao cl k ax sil"
    assert set(read_table("data/dev/utt2spk").values()) == {"faks0"}
    fold, phones = Tokenizer(mapping=read_map("phones.48-39.map")), list(read_table("lexicon.txt"))
    assert (len(phones), len(set(fold(phones)))) == (48, 39)
    assert [len(set(names)) for names in timit.SPEAKERS.values()] == [50, 24]


def without(files, text):
    return {name: data for name, data in files.items() if text not in name}


@pytest.mark.parametrize(
    ("recipe", "files", "complaint"),
    [
        (Recipe.TIMIT, an4_tree(), "this is not TIMIT"),
        (Recipe.TIMIT, without(timit_tree(), "FAKS0"), "none of the dev set's speakers"),
        (Recipe.TIMIT, without(timit_tree(), "SI6.WAV"), r"SI6\.PHN has no \.wav"),
        (Recipe.TIMIT, timit_tree() | {"TIMIT/TEST/DR1/FAKS0/SI6.PHN": b"0 1 zz"}, r"SI6\.PHN:1"),
        (Recipe.AN4, without(an4_tree(), "cen1"), r"cen1-fash-b\.wav: no such file"),
        (Recipe.AN4, an4_tree() | {"an4-main/etc/an4_test.transcription": b"GO"}, "ion:1: exp"),
    ],
)
def test_a_faulty_copy_leaves_the_folder_empty(folder, tmp_path, recipe, files, complaint):
    with pytest.raises(WerflowError, match=complaint):
        init(folder, recipe, write_tree(tmp_path / "copy", files))
    assert not list(folder.iterdir())


def test_timit_needs_the_users_copy(folder):
    with pytest.raises(WerflowError, match="--source"):
        init(folder, Recipe.TIMIT)
