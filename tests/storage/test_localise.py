"""URLs and repositories in a config, from a loopback server to the plan."""

import hashlib
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from storage.loopback import Reply, Repository, files_holding, serving, tar
from support import TIMEOUT
from werflow.common.errors import WerflowError
from werflow.config.load import load, resolve
from werflow.engine.layout import DOWNLOADS
from werflow.engine.staleness import Staleness
from werflow.pipeline.build import build
from werflow.remote.localise import localise

SETS = {"train": "data/train", "dev": "data/dev"}


@pytest.fixture(autouse=True)
def _own_folder_and_path(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setenv("PYTHONPATH", os.environ.get("PYTHONPATH", ""))


def local(**values):
    return localise(resolve({"datasets": SETS} | values), dry_run=False).experiments["default"]


def stale(plan):
    return {step.rule for step in Staleness().pending([summary(plan)])}


def summary(plan):
    return next(step for step in plan.results if step.rule == "wer")


def move_into_archive(project, *names):
    files = [path for name in names for path in (project / name).rglob("*") if path.is_file()]
    archive = tar({f"v1/{path.relative_to(project.folder)}": path.read_bytes() for path in files})
    for name in names:
        shutil.rmtree(project / name)
    return archive


@pytest.mark.usefixtures("installed_kaldi")
def test_one_plain_run_fetches_what_a_dry_run_only_names(project, monkeypatch):
    before, lexicon = project.result(), (project / "lexicon.txt").read_bytes()
    files = {"/corpus.tgz": move_into_archive(project, "data", "audio"), "/words": lexicon}
    (project / "lexicon.txt").unlink()
    asked, digest = [], hashlib.sha256(lexicon).hexdigest()
    with serving(lambda r: asked.append(r.path) or Reply(body=files[r.path])) as server:
        url = server.replace("://", "://me:hunter2@")
        sets = {n: {"dir": f"{url}/corpus.tgz#path=v1/data/{n}"} for n in ("train", "dev", "test")}
        unused = {"spare": f"{url}/unused.tgz"}
        project.configure(datasets=sets | unused, lexicon=f"{url}/words#sha256={digest}")
        shown = server.replace("://", "://***@")
        assert f"fetch:\n  {shown}/corpus.tgz\n  {shown}/words\n" in project.run("-n").stdout
        assert not asked
        assert not (project / DOWNLOADS).exists()

        said = project.run().stdout
    assert sorted(asked) == sorted(files)
    assert f"{shown}/corpus.tgz: done" in said
    assert "train_chunk" not in said  # the content is the same, wherever it comes from
    assert project.result() == before
    recorded = json.loads((project / "results/wer.json").read_text())["provenance"]
    config = recorded["experiments"]["default"]["config"]
    assert config["lexicon"] == f"{shown}/words#sha256={digest}"
    assert config["datasets"]["dev"]["dir"] == f"{shown}/corpus.tgz#path=v1/data/dev"
    assert "hunter2" not in said
    assert files_holding("hunter2", project.folder) == [project / "config/config.yaml"]

    monkeypatch.chdir(project.folder)
    monkeypatch.setattr("werflow.remote.bring.bring", lambda _: pytest.fail("fetched again"))
    assert not stale(build(localise(load(), dry_run=True)))


def test_a_kaldi_experiment_in_a_local_archive_is_unpacked_again_when_that_changes(
    kaldi_project, tmp_path, monkeypatch, capsys
):
    monkeypatch.chdir(kaldi_project.folder)
    archive = tmp_path / "my experiment.tgz"
    archive.write_bytes(move_into_archive(kaldi_project, "data", "exp"))
    config = kaldi_project.config
    for section in (config, *config["datasets"].values()):
        for key in section.keys() & {"dir", "alignments", "graph"}:
            section[key] = f"{archive.as_uri()}#path=v1/{section[key]}"
    assert stale(build(localise(resolve(config), dry_run=False))) <= {
        "wer",
        "charts",
        "clips",
        "report",
    }

    archive.write_bytes(tar({"other": b""}))
    with pytest.raises(SystemExit) as ended:
        localise(resolve(config), dry_run=True)
    assert ended.value.code == 0
    assert archive.as_uri() in capsys.readouterr().out


def test_ctrl_c_ends_a_download_that_hangs_and_the_next_run_brings_it(tunes):
    asked, over = threading.Event(), threading.Event()

    def answer(request):
        if not asked.is_set():
            asked.set()
            over.wait(TIMEOUT)
        return Reply(body=b"a A\n")

    with serving(answer) as url:
        tunes.configure(lexicon=f"{url}/words")
        command = [sys.executable, "-m", "werflow", "check"]
        with subprocess.Popen(command, cwd=tunes.folder, stderr=subprocess.PIPE, text=True) as run:
            assert asked.wait(TIMEOUT)
            run.send_signal(signal.SIGINT)
            said = run.communicate(timeout=TIMEOUT / 2)[1]
        over.set()
        assert run.returncode == 1
        assert "Interrupted. Run the same command to resume" in said
        assert Path(local(lexicon=f"{url}/words").lexicon).read_text() == "a A\n"


def test_every_failure_is_named_and_what_arrived_is_kept():
    files = {
        "/good.tgz": tar({"wrap/set/text": b"a b\n"}),
        "/piped.tgz": tar({"set/wav.scp": b"a a.wav\nb 'touch ran |'\n"}),
        "/page.tgz": b"<html>",
        "/lm": b"changed",
    }
    with (
        serving(lambda r: Reply(body=files[r.path]) if r.path in files else Reply(404)) as url,
        pytest.raises(WerflowError, match="4 problems") as raised,
    ):
        local(
            datasets={
                "train": f"{url}/good.tgz",
                "dev": f"{url}/piped.tgz",
                "test": f"{url}/page.tgz",
            },
            lexicon=f"{url}/gone",
            lm=f"{url}/lm#sha256={'0' * 64}",
        )
    for complaint in [
        "piped.tgz: set/wav.scp:2: commands from a download are not run",
        "page.tgz: this is not a whole zip or tar",
        "gone: the server answered 404",
        f"lm: its sha256 is {hashlib.sha256(b'changed').hexdigest()}",
    ]:
        assert f"{url}/{complaint}" in str(raised.value)
    kept = local(datasets=SETS | {"train": f"{url}/good.tgz"}).datasets["train"].dir
    assert Path(kept, "text").read_text() == "a b\n"
    with pytest.raises(WerflowError, match=r"^lm: .* holds no 'wrap/sit'. Did you mean 'set'"):
        local(lm=f"{url}/good.tgz#path=wrap/sit")


@pytest.mark.parametrize(
    ("url", "complaint"),
    [
        ("s3://bucket/lm", "must start with https://"),
        ("file:///lm#md5=0", "unknown or repeated option"),
        ("file:///lm#sha256=abc", "64 hexadecimal digits"),
        ("file:///lm#path=../up", "must be relative"),
        ("file:///lm#path=/etc", "must be relative"),
        ("file://lm", "needs an absolute path"),
        ("file:///no/such/lm", "there is no /no/such/lm"),
    ],
)
def test_a_bad_url_is_refused_before_anything_is_fetched(url, complaint):
    with pytest.raises(WerflowError, match=f"^lm: .*{complaint}"):
        local(lm=url)
    assert not Path(DOWNLOADS).exists()


def test_local_files_are_read_in_place_and_each_network_keeps_its_own_weights(tmp_path):
    for name in ("all", "own"):
        (tmp_path / name).touch()
    own = {"output": {"pretrained": (tmp_path / "own").as_uri()}, "encoder": {"freeze": True}}
    train = local(train={"pretrained": (tmp_path / "all").as_uri(), "networks": own}).train
    assert train.of("encoder").pretrained == str(tmp_path / "all")
    assert train.of("output").pretrained == str(tmp_path / "own")


def test_the_trackers_checkpoint_gives_the_starting_weights(kaldi_project, monkeypatch):
    monkeypatch.chdir(kaldi_project.folder)
    shutil.copyfile("results/default/model.safetensors", "start")
    monkeypatch.setenv("WERFLOW_RESTORE", str(kaldi_project / "start"))
    plan = build(localise(load(), dry_run=False))
    assert "init_model" in stale(plan)
    files = summary(plan).provenance.experiments["default"].files
    digest = hashlib.sha256(Path("start").read_bytes()).hexdigest()[:32]
    assert files == {"pretrained.encoder": digest, "pretrained.output": digest}


def test_a_repository_is_on_the_path_of_the_planner_and_of_steps(
    kaldi_project, tmp_path, monkeypatch
):
    monkeypatch.chdir(kaldi_project.folder)
    models = Repository(tmp_path / "models")
    first = models.commit("One", {"src/team_nets.py": "SIZE = 1\n"})
    second = models.commit("Two", {"src/team_nets.py": "SIZE = 2\n"})
    encoder = {"type": "custom", "library": "team_nets", "class": "Net"}
    config = kaldi_project.config | {"model": {"preset": "mlp", "networks": {"encoder": encoder}}}
    keys = set()
    for ref, commit, size in [(first, first, "1"), ("main", second, "2")]:
        source = {"url": str(models.path), "ref": ref}
        config["repositories"] = {"team": source | {"path": "src"}}
        plan = build(localise(resolve(config), dry_run=False))
        keys.add(plan.experiments["default"][0].key)
        recorded = summary(plan).provenance.model_dump()["repositories"]
        assert recorded == {"team": source | {"commit": commit}}
        step = [sys.executable, "-P", "-c", "import team_nets; print(team_nets.SIZE)"]
        assert subprocess.check_output(step, text=True).strip() == size
    assert len(keys) == 2
