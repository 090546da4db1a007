"""What goes to a cluster, checked without one."""

import json
import re
import time
from contextlib import chdir

import pytest
import yaml

from support import ROOT, SNAKEMAKE
from werflow.engine import nodes
from werflow.engine.chains import Chains
from werflow.engine.resources import LONGEST_CHAIN, Cost, Nodes, needs
from werflow.engine.step import Step

HOUR = 360_000  # frames


def test_needs_grow_with_the_chunk_and_with_each_attempt():
    small, large = (needs([Step(size=frames)], Cost(), Nodes()) for frames in (HOUR, 5 * HOUR))
    assert 0 < small.mem_mb < large.mem_mb
    assert 0 < small.runtime < large.runtime
    third = needs([Step(size=HOUR)], Cost(), Nodes(), attempt=3)
    assert (third.mem_mb, third.runtime) == (4 * small.mem_mb, 4 * small.runtime)


@pytest.mark.parametrize(
    ("rule", "settings", "cluster_has_gpus", "asked"),
    [
        ("train_chunk", {"device": "auto"}, True, 1),
        ("train_chunk", {"device": "auto", "train": {"devices": 4}}, True, 4),
        ("train_chunk", {"device": "auto", "train": {"devices": 4}}, False, 0),
        ("train_chunk", {"device": "cuda"}, False, 1),
        ("forward_chunk", {"device": "cpu"}, True, 0),
        ("init_model", {}, True, 0),
        ("decode_chunk", {"device": "auto"}, True, 0),
    ],
)
def test_gpus(project, rule, settings, cluster_has_gpus, asked):
    project.configure(**settings)
    assert needs(project.steps(rule)[:1], Cost(), Nodes(gpus=cluster_has_gpus)).gpu == asked


def test_a_request_fits_the_largest_node_and_a_day():
    asked = needs([Step(size=HOUR, threads=8)] * 2000, Cost(), Nodes(4, 5000, False), attempt=3)
    assert asked == (4, 5000, LONGEST_CHAIN, 0)


def chains_of(project, target=None):
    def temporary(step):
        return step.rule == "train_chunk" and step.at != target

    chains = Chains.find(project.plan().steps, lambda step: True, temporary)
    ends = [step for step in project.steps("train_chunk") if step not in chains.previous.values()]
    return [[f"{s.at['epoch']}.{s.at['chunk']}" for s in chains.ending_in(end)] for end in ends]


def test_an_epoch_is_one_chain_but_for_its_validations_and_targets(project):
    project.configure(datasets={"train": {"chunks": 4}}, train={"epochs": 2})
    assert chains_of(project) == [["1.1", "1.2", "1.3", "1.4"], ["2.1", "2.2", "2.3", "2.4"]]
    project.configure(train={"epochs": 1, "validations": 2})
    assert chains_of(project) == [["1.1", "1.2"], ["1.3", "1.4"]]
    assert chains_of(project, {"epoch": 1, "chunk": 3}) == [["1.1", "1.2"], ["1.3"], ["1.4"]]


def test_a_bundled_profile_is_found_by_name_and_every_job_has_its_needs(project):
    pytest.importorskip("snakemake_executor_plugin_slurm")
    project.configure(train={"epochs": 4}, device="cuda")
    shown = project.werflow("run", "-n", "results/wer.txt", "--profile", "slurm").stdout
    assert str(ROOT / "profiles/slurm") in shown
    assert str(ROOT / "profiles/default") in shown
    asked = dict(re.findall(r"rule (\w+):\n(?:    .*\n)*?    resources: (.*)", shown))
    assert all("mem_mb=" in each and "runtime=" in each for each in asked.values())
    with_gpu = {rule for rule, each in asked.items() if "gpu=1" in each}
    assert with_gpu == {"train_chunk", "validate", "forward_chunk"}


def test_a_job_of_a_past_run_leaves_the_results_alone(project):
    scored = project / "results/default/decode/test/hyp.txt"
    (project / nodes.PRESENT).mkdir(parents=True)
    (project / nodes.LEASE).write_text(json.dumps({"format": 1, "run": "later"}))
    as_on_a_node = ["--mode=remote", "--cores=1", "--force", "--nolock", "--no-hooks"]
    command = [*SNAKEMAKE, *as_on_a_node, "--target-jobs", "score:system=default,set=test"]
    done = project.command(command, check=False, env={nodes.RUN_VARIABLE: "earlier"})
    assert done.returncode == 1
    assert "The run that submitted this job is over" in done.stdout
    assert scored.exists()
    assert not list((project / nodes.PRESENT).iterdir())


def test_what_jobs_say_is_shown_once_and_in_whole_lines(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv(nodes.RUN_VARIABLE, "")
    monkeypatch.setattr(nodes, "POLL", 0.01)
    with chdir(tmp_path):
        dispatch, shown = nodes.Dispatch(), ""
        (nodes.SAID / "1").write_text("monitor: no GPU\nhalf a ")
        while "\n" not in shown:
            time.sleep(0.01)
            shown += capsys.readouterr().err
        with open(nodes.SAID / "1", "a") as stream:
            stream.write("line\nmonitor: no GPU\nlast words")
        (nodes.SAID / "1").rename(nodes.SAID / "1.ended")
        dispatch.close()
        assert nodes.lease() == {"format": 1}
    assert shown + capsys.readouterr().err == "monitor: no GPU\nhalf a line\nlast words\n"


def test_the_conda_environment_has_the_pins():
    *_, pip = yaml.safe_load((ROOT / "envs/werflow.yaml").read_text())["dependencies"]
    assert pip["pip"] == (ROOT / "envs/requirements.txt").read_text().split()
