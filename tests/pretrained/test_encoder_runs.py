"""`model: pretrained` in the workflow: its checks, what runs again, and its export."""

import shutil

import pytest
import soundfile

import werflow
from forms import FORMS, add_forms, assert_the_export_gives_the_line
from recordings import assert_clips_are_independent
from support import SMALL, SNAKEMAKE, Project, read_table
from tiny_models import save_encoder, save_filterbank, save_lm, save_mms, save_recogniser
from werflow.common import tensors
from werflow.common.files import read_json, write_json
from werflow.config.load import load
from werflow.models.pretrained import hub
from werflow.remote.localise import localise

ENCODER_RULES = ("cut_encoder", "encode_chunk")


def pretrained_project(folder):
    project = Project.from_demo(folder)
    save_encoder(project / "tiny")
    config = {key: project.config[key] for key in ("datasets", "lexicon", "decode")}
    config["datasets"]["train"]["chunks"] = 1
    top = {"top": {"size": 32, "bottleneck": 8}}
    config |= {"model": {"preset": "pretrained", "networks": top}, "encoder": {"name": "tiny"}}
    project.write_config(config | {"train": {"epochs": 2}})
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
    others["tuned"] = {"model": "fine_tuned", "train": {"epochs": 3}}
    others["bigram"] = {"lm_order": 2}
    same_audio = {"perturb": {"speeds": [1], "corrupt": 0.5}}
    for preset in ("ligru", "chain"):
        others[preset] = {"model": preset, "features": "encoder", **same_audio}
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
        ({"encoder": "data"}, "encoder: data: it has no config.json"),
        ({"encoder": None}, "needs `encoder: {name: ...}`"),
        ({"model": "ligru"}, "the model does not read it"),
        ({"model": "mlp", "features": "encoder", "encoder": {"frame_ms": 20}}, "Set it to 10"),
        ({"model": "fine_tuned"}, "frozen for 2, and would never learn"),
        (
            {"model": "fine_tuned", "train": {"epochs": 3}, "encoder": {"layers": 3}},
            "list at least two",
        ),
        ({"model": "fine_tuned", "encoder": {"frame_ms": 10}}, "needs `encoder.frame_ms: 20`"),
        ({"train": {"frozen_epochs": 1}}, "every network starts frozen"),
        ({"neural_lm": "data"}, "neural_lm: data: it has no config.json"),
        ({"neural_lm": "tiny"}, "no causal language model"),
        ({"baseline": "tiny"}, "it has no CTC output"),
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


def test_an_english_encoder_is_warned_of_for_another_language(project):
    save_recogniser(project / "english")
    shape = read_json(project / "english/config.json")
    write_json(project / "english/config.json", shape | {"vocab_size": 32})
    for language, warned in [("en-GB", False), ("qu", True)]:
        project.configure(encoder="english", language=language)
        assert any("only English" in warning for warning in project.plan().warnings) == warned


def test_the_extra_is_named_where_it_is_lacking(project, monkeypatch):
    monkeypatch.setattr(hub, "find_spec", lambda name: None)
    assert '".[pretrained]"' in project.problems()


@pytest.fixture
def cache(monkeypatch, tmp_path):
    """An empty cache, and no network."""
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    return tmp_path / "cache"


def test_the_adapter_of_the_language_is_in_the_keys_and_no_other(project):
    save_mms(project / "mms", {"eng": "ab", "deu": "äö", "fra": "éè"})
    project.configure(encoder="mms", baseline="mms")
    for language, adapter in [("de", "deu"), ("fr-CA", "fra")]:
        project.configure(language=language, g2p=False)
        steps = [s for s in project.plan().steps if s.rule in ("cut_encoder", "recognise_chunk")]
        assert len({step.rule for step in steps}) == 2
        for step in steps:
            assert [f for f in step.files if "adapter" in f] == [f"adapter.{adapter}.safetensors"]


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


def test_only_the_top_layers_start_frozen(project):
    project.configure(model="fine_tuned", train={"epochs": 3})
    epochs = sorted((step.train for step in project.steps("train_chunk")), key=lambda e: e.number)
    frozen = [[name for name, own in each.networks.items() if own.freeze] for each in epochs]
    assert frozen == [["encoder_top"], ["encoder_top"], []]


@pytest.fixture(scope="module")
def finished(planned, tmp_path_factory):
    """Fine-tuned, with a neural LM and a baseline."""
    project = planned.copy(tmp_path_factory.mktemp("finished") / "my project")
    save_filterbank(project / "tiny")
    save_lm(project / "lm")
    save_recogniser(project / "ctc")
    networks = {"top": {"size": 96, "bottleneck": 32}, "mix": {"dropout": 0}}
    project.configure(
        model={"preset": "fine_tuned", "networks": networks},
        train={"epochs": 6, "batch_size": 4, "lr": 0.01},
        neural_lm={"name": "lm", "nbest": 3},
        baseline="ctc",
        gmm=SMALL["gmm"] | {"decode": False},
        score=SMALL["score"],
    )
    add_forms(project)
    project.command([*SNAKEMAKE, "results/report.html", "exports", "--cores", "1"])
    return project


@pytest.mark.slow
@pytest.mark.xdist_group("pretrained")
class TestFinished:
    def test_it_has_learnt(self, finished):
        """It makes 15% errors; the toy MLP of `trained` makes 23%."""
        assert finished.wer() < 22

    def test_the_export_says_what_the_workflow_said_and_when(self, finished, monkeypatch, tmp_path):
        monkeypatch.chdir(finished.copy(tmp_path / "elsewhere").folder)
        for folder in ("tiny", "lm", "results/work"):
            shutil.rmtree(folder)
        heard = werflow.transcribe("results/default/export", "data/test", times=True)
        expected = read_table(finished / "results/default/decode/test/hyp.txt")
        assert {each.id: each.text for each in heard} == expected
        ends = [t.words[-1].end / soundfile.info(f"audio/{t.id}.flac").duration for t in heard]
        assert 0.75 < max(ends) <= 1.02
        assert read_json("results/default/export/settings.json")["network"]["frame_shift"] == 0.02

    @pytest.mark.parametrize("form", FORMS)
    def test_the_export_gives_the_line_in_wer_txt(self, finished, form, tmp_path):
        assert_the_export_gives_the_line(finished, "default", form, tmp_path)

    def test_a_clip_s_words_do_not_depend_on_the_other_files(self, finished, tmp_path):
        assert_clips_are_independent(finished, "default", tmp_path)

    def test_the_baseline_has_its_rows_in_the_transcripts_case(self, finished):
        assert finished.result("default.baseline/test")["words"] == finished.result()["words"]
        said = "".join(read_table(finished / "results/default/baseline/test/hyp.txt").values())
        assert set(said) - {" "} == set("abc")
        assert "baseline" in finished.werflow("compare", "default", "default.baseline").stdout
        assert "default.baseline" in (finished / "results/report.html").read_text()

    def test_checkpoints_hold_the_top_layer_alone_which_thaws(self, finished):
        start, first, second = (
            tensors.load(finished / finished.work(f"checkpoints/{name}.safetensors"))[0]
            for name in ("start", "epoch2.chunk1", "epoch3.chunk1")
        )
        query = "networks.encoder_top.layers.0.self_attn.q_proj.weight"
        assert [name for name in second if name.endswith("q_proj.weight")] == [query]
        assert (start[query] == first[query]).all()
        assert (first[query] != second[query]).any()

    def test_fine_tuning_resumes_to_the_same_bytes(self, finished, tmp_path):
        project, link = finished.copy(tmp_path / "again"), "checkpoints/epoch6.chunk1.safetensors"
        before = tensors.load(project / (last := project.work(link)))[0]  # its header has timings
        project.discard(link)
        project.run(target=str(last))
        for name, array in tensors.load(project / last)[0].items():
            assert array.tobytes() == before.pop(name).tobytes(), name
        assert not before
