"""Today's code runs a new experiment in a release's working folder, from that release's weights."""

import csv
import json
import re

import numpy as np
import pytest
import yaml
from safetensors import safe_open
from safetensors.numpy import load_file

from release.folder import files_under, unpack, workflow

pytestmark = pytest.mark.xdist_group("later run")

CHECKPOINT = "results/work/plain/checkpoints/epoch1.chunk1.safetensors"
MODEL = "results/plain/model.safetensors"
LATER = {
    "model": {"outputs": {"posteriors": {"save": True}}},
    "train": {
        "epochs": 1,
        "optimizer": "sgd",
        "lr": 1e-12,  # a model cannot be frozen whole
        "networks": {
            "encoder": {"pretrained": CHECKPOINT, "freeze": True},
            "output": {"pretrained": MODEL},
        },
    },
}
CHARTS = ["learning", "wer", "speakers", "lm_weight", "timeline", "resources", "model"]
OWN = ["model.safetensors", "epochs.csv", "res.res", "export/settings.json"]
OWN += [f"decode/test/{name}" for name in ("hyp.txt", "alignment.txt", "score.json")]
OWN += ["forward/test/posteriors.ark", "forward/test/posteriors.scp"]
TARGETS = ["wer.txt", "wer.json", "ranking.csv", "report.html"]
TARGETS += [f"charts/{name}.png" for name in CHARTS] + [f"later/{name}" for name in OWN]


@pytest.fixture(scope="module")
def before(release, tmp_path_factory):
    return unpack(release, tmp_path_factory.mktemp("before"))


@pytest.fixture(scope="module")
def after(release, tmp_path_factory):
    folder = unpack(release, tmp_path_factory.mktemp("after"))
    config = yaml.safe_load((folder / "config/config.yaml").read_text())
    (folder / "later.yaml").write_text(yaml.safe_dump(config | {"experiments": {"later": LATER}}))
    targets = [f"results/{name}" for name in TARGETS]
    workflow(folder, *targets, "exports", "--configfile", "later.yaml")
    return folder


def contents(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in files_under(folder)}


def test_every_target_is_made(after):
    assert [name for name in TARGETS if not (after / "results" / name).stat().st_size] == []


@pytest.mark.parametrize("name", ["plain", "adapted", "every"])
def test_other_experiments_lose_nothing(before, after, name):
    assert "decode/test/hyp.txt" in contents(before / "results" / name)
    for place in (f"results/{name}", f"results/work/{name}/checkpoints"):
        assert contents(after / place) == contents(before / place)


def test_another_experiments_gmm_scores_stay_or_are_set_aside(before, after):
    then = contents(before / "results/gmm.adapted")
    places = ["results/gmm.adapted", "results/work/.superseded/gmm.adapted"]
    assert len(then) == 6
    assert then in [contents(after / place) for place in places]


def test_the_table_has_only_todays_experiments(after):
    line = r"%WER \d+\.\d\d \[ \d+ / (\d+), \d+ ins, \d+ del, \d+ sub \] (\S+)"
    lines = (after / "results/wer.txt").read_text().splitlines()
    words = {match[2]: int(match[1]) for match in (re.fullmatch(line, each) for each in lines)}
    assert words == {"later/dev": 28, "later/test": 21, "gmm/dev": 28, "gmm/test": 21}


@pytest.mark.parametrize(("network", "source"), [("encoder", CHECKPOINT), ("output", MODEL)])
def test_training_starts_from_the_stored_weights(before, after, network, source):
    then, now = load_file(before / source), load_file(after / "results/later/model.safetensors")
    names = [name for name in then if name.startswith(f"networks.{network}.")]
    assert names
    for name in names:
        np.testing.assert_allclose(now[name], then[name], rtol=0, atol=1e-9, err_msg=name)


def json_keys(value):
    """The dotted key of each leaf."""
    for key, inner in value.items():
        leaves = json_keys(inner) if isinstance(inner, dict) else [""]
        yield from (f"{key}.{leaf}" for leaf in leaves)


def model_keys(path):
    with safe_open(path, "np") as model:
        return {*model.keys(), *model.metadata()}


def table_keys(path):
    whole = json.loads(path.read_text())
    provenance = whole["provenance"]
    experiment = provenance["experiments"].get("later") or provenance["experiments"]["plain"]
    return {*whole, *json_keys(whole["results"][0]), *provenance, *experiment}


def columns(path):
    return next(csv.reader(path.read_text().splitlines()))


FIELDS = {
    "wer.json": table_keys,
    "ranking.csv": lambda path: [c for c in columns(path) if re.match("rank|exp|dev|test", c)],
    "{}/model.safetensors": model_keys,
    "{}/epochs.csv": columns,
    "{}/res.res": lambda path: re.findall(r"(\S+)=", path.read_text()),
    "{}/metrics.jsonl": lambda path: json_keys(json.loads(path.read_text().splitlines()[0])),
    "{}/decode/test/score.json": lambda path: json_keys(json.loads(path.read_text())),
    "{}/decode/test/alignment.txt": lambda path: re.findall(r"^\S+ \S+", path.read_text(), re.M),
}


@pytest.mark.parametrize("name", FIELDS)
def test_a_result_keeps_its_fields(before, after, name):
    then = set(FIELDS[name](before / "results" / name.format("plain")))
    assert then
    assert then - set(FIELDS[name](after / "results" / name.format("later"))) == set()
