import os
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from support import read_table, write_table
from werflow.cli import app
from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.config.load import FILES_VARIABLE, load


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """`werflow run`, up to where Snakemake takes over: its arguments, and the config files."""
    calls = []
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(FILES_VARIABLE, "")
    monkeypatch.setattr(os, "execv", lambda _, command: calls.append(command))

    def run(*arguments):
        CliRunner().invoke(app, ["run", *arguments], catch_exceptions=False)
        return calls[-1][5:], os.environ[FILES_VARIABLE].split(os.pathsep)

    return run


def test_import_prints_a_config_and_needs_no_data(cfg, tmp_path):
    done = CliRunner().invoke(app, ["import-cfg", "--exp,seed=9", str(cfg)])
    (tmp_path / "x.yaml").write_text(done.stdout)
    assert load([tmp_path / "x.yaml"]).experiments["two_streams"].seed == 9
    assert f"Note: {cfg}:6: out_folder" in done.stderr


def test_run_keeps_configs_and_overrides_from_snakemake(cfg, launch):
    Path("more.yaml").write_text("train:\n\tclip: 5\n", encoding="utf-16")
    arguments, _ = launch(
        *["--configfile", "x.cfg", "more.yaml", "results/wer.json", "--exp,seed=9", "-c1"]
    )
    assert arguments == [f"--envvars={FILES_VARIABLE}", "results/wer.json", "-c1"]
    own = load().experiments["two_streams"]
    assert (own.seed, own.train.clip, own.train.epochs) == (9, 5, 2)


def test_a_translation_is_named_by_its_content(cfg, launch):
    first, same, other = (launch("--configfile=x.cfg", f"--exp,seed={n}")[1] for n in (1, 1, 2))
    assert first == same != other


def test_the_translation_goes_to_snakemakes_directory(cfg, launch, tmp_path):
    _, (file,) = launch("--configfile", "x.cfg", "--directory", "elsewhere")
    assert (tmp_path / "elsewhere" / file).is_file()


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["--exp,seed=1"], "Name one with --configfile"),
        (["--configfile", "x.cfg", "y.cfg"], "Give one"),
        (["--configfile", "-n"], "needs a file"),
        (["--configfile", "absent.cfg"], "absent.cfg: no such file"),
    ],
)
def test_run_refuses(cfg, launch, arguments, said):
    with pytest.raises(WerflowError, match=said):
        launch(*arguments)


def test_a_set_is_what_its_feature_list_holds(cfg, launch):
    for name, transcribed, listed in [
        ("train", "ab", "abc"),
        ("dev", "de", "d"),
        ("test", "f", "fg"),
    ]:
        write_table(f"data/{name}/text", dict.fromkeys(transcribed, "yes"))
        write_table(f"data/{name}/feats.scp", dict.fromkeys(listed, "feats.ark:1"))
    launch("--configfile", "x.cfg")
    own = load().experiments["two_streams"]
    folders = {name: Path(dataset.dir) for name, dataset in own.datasets.items()}
    members = {name: "".join(read_table(folder / "utt2spk")) for name, folder in folders.items()}
    assert members == {"train": "abc", "dev": "d", "test": "f", "test_no_text": "g"}
    assert [name for name in folders if (folders[name] / "text").exists()] == ["dev", "test"]
    assert own.test_sets == ["test", "test_no_text"]


def test_a_cfg_runs_to_a_word_error_rate(kaldi_project, sample):
    project = kaldi_project
    (project / "x.cfg").write_text(sample)
    listed = dict(list(read_table(project / "data/test/feats.scp").items())[:10])
    write_table(project / "ten.scp", listed)
    config = ["--configfile", "x.cfg", *(f"--dataset3,fea,{n},fea_lst=ten.scp" for n in (0, 1))]
    checked = project.werflow("check", *config).stdout
    assert "ten.scp has 10 of the 16 utterances" in checked
    assert "test: 10 utterances" in checked

    project.werflow("run", *config, "results/wer.txt", "--cores", "1")
    results = project / "results/two_streams"
    assert read_table(results / "decode/test/hyp.txt").keys() == listed.keys()
    header = tensors.load(results / "model.safetensors", ())[1]
    assert (header["dims"], set(header["sizes"])) == (
        {"mfcc": 39, "energy": 1},
        {"senones", "phones"},
    )
    errors = re.findall(r"valid=dev loss=\S+ err=(\S+)", (results / "res.res").read_text())
    first, second = map(float, errors)
    assert second < min(first, 0.7)
    said = read_table(project / "data/test/text")
    words = sum(len(said[key].split()) for key in listed)
    assert project.result("two_streams/test")["words"] == words
    assert project.result("two_streams/test")["wer"] < 50
