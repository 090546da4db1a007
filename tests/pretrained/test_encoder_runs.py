"""`model: pretrained` in the workflow: its checks, what runs again, and its export."""

import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import soundfile

import werflow
from support import SNAKEMAKE, Project, read_table
from tiny_models import save_encoder
from werflow.config.load import load
from werflow.pretrained import hub
from werflow.remote.localise import localise

ENCODER_RULES = ("cut_encoder", "encode_chunk")


def pretrained_project(folder):
    project = Project.from_demo(folder)
    save_encoder(project / "tiny")
    config = {key: project.config[key] for key in ("datasets", "lexicon", "decode")}
    config["datasets"]["train"]["chunks"] = 1
    top = {"top": {"size": 32, "bottleneck": 8}}
    config |= {"model": {"preset": "pretrained", "networks": top}, "encoder": {"name": "tiny"}}
    score = {"lm_weights": [1], "penalties": [-12]}  # so that an untrained model says something
    config["decode"]["lattice_beam"] = 9
    project.write_config(config | {"train": {"epochs": 2}, "score": score})
    return project


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    return pretrained_project(tmp_path_factory.mktemp("pretrained"))


@pytest.fixture
def project(planned, tmp_path):
    return planned.copy(tmp_path / "my project")


def encoder_jobs(project):
    return sorted(step.key for step in project.plan().steps if step.rule in ENCODER_RULES)


def test_no_encoder_job_runs_for_another_network_objective_or_lm(project):
    jobs, others = encoder_jobs(project), {}
    assert len(jobs) == 1 + 2 + 1 + 2
    others["deeper"] = {"model": {"networks": {"top": {"size": 48}}}}
    others["bigram"] = {"lm_order": 2}
    for preset in ("ligru", "chain"):
        others[preset] = {"model": preset, "features": "encoder", "perturb": {"speeds": [1]}}
    project.configure(experiments=others)
    assert encoder_jobs(project) == jobs
    assert len(project.steps("init_model")) == len(others)


def test_weights_count_by_their_content(project):
    jobs = encoder_jobs(project)
    (project / "tiny").rename(project / "moved")
    project.configure(encoder="moved")
    assert encoder_jobs(project) == jobs
    save_encoder(project / "moved", seed=1)
    assert not set(encoder_jobs(project)) & set(jobs)


@pytest.mark.parametrize(
    ("changes", "said"),
    [
        ({"encoder": {"layers": [2, 5]}}, "no layer 5. Choose `layers` from 1 to 4"),
        ({"encoder": {"layers": 0}}, "greater than 0"),
        ({"encoder": "./tinny"}, "neither a folder nor a hub name"),
        ({"encoder": "tiny/model.safetensors"}, "neither a folder nor a hub name"),
        ({"encoder": "data"}, "data has no config.json"),
        ({"encoder": None}, "needs `encoder: {name: ...}`"),
        ({"model": "ligru"}, "the model does not read it"),
        ({"model": "mlp", "features": "encoder", "encoder": {"frame_ms": 20}}, "Set it to 10"),
        ({"features": {"deltas": 2}}, "takes no cmvn, norm_vars or deltas"),
    ],
)
def test_a_wrong_setting_is_named_before_any_work(project, changes, said):
    project.configure(**changes)
    assert said in project.problems()


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("model.safetensors", None, "has no model.safetensors or pytorch_model.bin"),
        ("preprocessor_config.json", None, "has no preprocessor_config.json"),
        ("config.json", "{", "not a config of transformers"),
        ("config.json", '{"model_type": "bert"}', "its type is 'bert'"),
    ],
)
def test_a_wrong_folder_is_named(project, name, content, said):
    (path := project / "tiny" / name).unlink()
    if content:
        path.write_text(content)
    assert said in project.problems()


def test_the_extra_is_named_where_it_is_lacking(project, monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    assert '".[pretrained]"' in project.problems()


class _EmptyHub(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(404)
        self.send_header("X-Error-Code", "RepoNotFound")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """An empty cache, and no network."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return tmp_path / "cache"


def test_a_name_that_the_hub_lacks(project, cache, monkeypatch):
    project.configure(encoder="someone/tinny")
    with HTTPServer(("127.0.0.1", 0), _EmptyHub) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", address)
        monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", False)
        said = project.problems()
        server.shutdown()
    assert "the hub has no such model" in said


def test_only_a_model_in_the_cache_does_without_a_network(project, cache, capsys, monkeypatch):
    jobs = encoder_jobs(project)
    project.configure(encoder="someone/tiny")
    assert "not in the Hugging Face cache, and cannot be downloaded" in project.problems()
    monkeypatch.chdir(project.folder)
    with pytest.raises(SystemExit):
        localise(load(), dry_run=True)
    assert "Would fetch:\n  someone/tiny" in capsys.readouterr().out
    model, commit = cache / "models--someone--tiny", "a" * 40
    shutil.copytree(project / "tiny", model / "snapshots" / commit)
    (model / "refs").mkdir()
    (model / "refs/main").write_text(commit)
    assert encoder_jobs(project) == jobs


@pytest.mark.slow
def test_an_export_says_what_the_workflow_said_without_the_models_folder(project, monkeypatch):
    project.command([*SNAKEMAKE, "results/wer.txt", "exports", "--cores", "1"])
    assert (
        "encoder"
        in json.loads((project / "results/wer.json").read_text())["provenance"]["experiments"][
            "default"
        ]["files"]
    )
    project.configure(lm_order=2, model={"networks": {"top": {"size": 16}}})
    assert project.stale()["train_chunk"] == 2
    assert not any(project.stale()[rule] for rule in ENCODER_RULES)
    shutil.rmtree(project / "tiny")
    monkeypatch.chdir(project.folder)
    heard = werflow.transcribe("results/default/export", "data/test", times=True)
    expected = read_table(project / "results/default/decode/test/hyp.txt")
    assert {each.id: each.text for each in heard} == expected
    ends = [
        t.words[-1].end / soundfile.info(f"audio/{t.id}.flac").duration for t in heard if t.words
    ]
    assert 0.75 < max(ends) <= 1.02
