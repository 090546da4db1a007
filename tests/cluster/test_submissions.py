"""What goes to a cluster, checked without one."""

import json
import re
import time
from contextlib import chdir

import pytest
import yaml

from support import ROOT, SNAKEMAKE
from werflow.plan import nodes
from werflow.plan.chains import Chains
from werflow.plan.jobs import Job
from werflow.plan.layout import RULES
from werflow.plan.resources import LONGEST_CHAIN, Nodes, needs
from werflow.plan.staleness import must_run

HOUR = 360_000  # frames


def job(rule, frames=0, threads=1, **settings):
    return Job(RULES[rule], "", {}, settings, threads=threads, frames=frames)


@pytest.mark.parametrize("rule", RULES)
def test_needs_grow_with_the_chunk_and_with_each_attempt(rule):
    small, large = (needs([job(rule, frames)], Nodes()) for frames in (HOUR, 5 * HOUR))
    assert 0 < small.mem_mb < large.mem_mb
    assert 0 < small.runtime < large.runtime
    third = needs([job(rule, HOUR)], Nodes(), attempt=3)
    assert (third.mem_mb, third.runtime) == (4 * small.mem_mb, 4 * small.runtime)


@pytest.mark.parametrize(
    ("rule", "settings", "cluster_has_gpus", "asked"),
    [
        ("train_chunk", {"device": "auto"}, True, 1),
        ("train_chunk", {"device": "auto", "devices": 4}, True, 4),
        ("train_chunk", {"device": "auto", "devices": 4}, False, 0),
        ("train_chunk", {"device": "cuda"}, False, 1),
        ("forward_chunk", {"device": "cpu"}, True, 0),
        ("init_model", {}, True, 0),
        ("decode_chunk", {"device": "auto"}, True, 0),
    ],
)
def test_gpus(rule, settings, cluster_has_gpus, asked):
    assert needs([job(rule, **settings)], Nodes(gpus=cluster_has_gpus)).gpu == asked


def test_a_request_fits_the_largest_node_and_a_day():
    asked = needs([job("train_chunk", HOUR, threads=8)] * 2000, Nodes(4, 5000, False), attempt=3)
    assert asked == (4, 5000, LONGEST_CHAIN, 0)


def chains_of(project, wanted=lambda job: False):
    states = project.plan().states
    targets = set(filter(wanted, states))
    chains = Chains.find(must_run(states, set(), targets), targets)
    ends = [job for job in states if job in chains.running and job not in chains.previous.values()]
    return chains, [chains.ending_in(job) for job in ends if job.rule.name == "train_chunk"]


def places(chains):
    return [[f"{j.wildcards['epoch']}.{j.wildcards['chunk']}" for j in chain] for chain in chains]


def test_an_epoch_is_one_chain_but_for_its_validations_and_targets(project):
    project.configure(datasets={"train": {"chunks": 4}}, train={"epochs": 2})
    chains, epochs = chains_of(project)
    assert places(epochs) == [["1.1", "1.2", "1.3", "1.4"], ["2.1", "2.2", "2.3", "2.4"]]
    assert not [path for path in chains.inputs(epochs[1][-1]) if "/training/" in path]
    assert any(path.endswith("epoch1.chunk4.safetensors") for path in chains.inputs(epochs[1][-1]))

    project.configure(train={"epochs": 1, "validations": 2})
    assert places(chains_of(project)[1]) == [["1.1", "1.2"], ["1.3", "1.4"]]
    third = chains_of(project, lambda job: job.label.endswith("epoch=1 chunk=3"))[1]
    assert places(third) == [["1.1", "1.2"], ["1.3"], ["1.4"]]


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
    (project / nodes.CHARTER).write_text(json.dumps({"format": 1, "run": "later"}))
    as_on_a_node = ["--mode=remote", "--cores=1", "--force", "--nolock", "--no-hooks"]
    command = [*SNAKEMAKE, *as_on_a_node, "--target-jobs", "score:owner=default,set=test"]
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
        assert nodes.charter() == {"format": 1}
    assert shown + capsys.readouterr().err == "monitor: no GPU\nhalf a line\nlast words\n"


def test_the_conda_environment_has_the_pins():
    *_, pip = yaml.safe_load((ROOT / "envs/werflow.yaml").read_text())["dependencies"]
    assert pip["pip"] == (ROOT / "envs/requirements.txt").read_text().split()
