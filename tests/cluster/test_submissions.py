"""What goes to a cluster, checked without one."""

import json
import re
import time
from contextlib import chdir
from functools import partial

import pytest
import yaml

from support import ROOT, SNAKEMAKE
from werflow.engine import nodes
from werflow.engine.chains import Chains
from werflow.engine.resources import DAY, Cost, NodeLimits, Offer, needs, share_of_limit
from werflow.engine.slurm import Cluster
from werflow.engine.step import Step

HOUR = 360_000  # frames
CLUSTER = Cluster.parse(
    """\
PartitionName=cpu Default=YES MaxTime=2-00:30:00 MaxCPUsPerNode=UNLIMITED MaxMemPerNode=20000
PartitionName=debug Default=NO MaxTime=00:30:00 MaxCPUsPerNode=2 MaxMemPerCPU=2000
PartitionName=mixed Default=NO MaxTime=4-00:00:00 MaxCPUsPerNode=UNLIMITED MaxMemPerNode=UNLIMITED
""",
    """\
cpu 64 8000 (null)
cpu 16 64000 (null)
debug 16 64000 (null)
mixed 128 512000 (null)
mixed 8 30000 gpu:a100:4(S:0-1),gpu:t4:2,mps:400
""",
)


def test_needs_grow_with_the_chunk_and_with_each_attempt():
    small, large = (needs([Step(size=frames)], Cost(), Offer()) for frames in (HOUR, 5 * HOUR))
    assert 0 < small.mem_mb < large.mem_mb
    assert 0 < small.runtime < large.runtime
    third = needs([Step(size=HOUR)], Cost(), Offer(), attempt=3)
    assert (third.mem_mb, third.runtime) == (4 * small.mem_mb, 4 * small.runtime)


@pytest.mark.parametrize(
    ("rule", "settings", "cluster_has_gpus", "asked"),
    [
        ("train_chunk", {"device": "auto"}, True, 1),
        ("train_chunk", {"device": "auto", "train": {"devices": 4}}, True, 4),
        ("train_chunk", {"device": "auto", "train": {"devices": 4}}, False, 0),
        ("train_chunk", {"device": "auto", "train": {"devices": 2, "nodes": 3}}, True, 6),
        ("train_chunk", {"device": "cuda"}, False, 1),
        ("forward_chunk", {"device": "cpu"}, True, 0),
        ("init_model", {}, True, 0),
        ("decode_chunk", {"device": "auto"}, True, 0),
    ],
)
def test_gpus(project, rule, settings, cluster_has_gpus, asked):
    project.configure(**settings)
    offer = Offer([NodeLimits(gpus=8 * cluster_has_gpus)])
    resources = needs(project.steps(rule)[:1], Cost(), offer).resources()
    assert (resources["gpu"], resources["nodes"]) == (asked, 1)


class OnGpu(Step):
    def gpus(self, offered):
        return int(offered)


@pytest.mark.parametrize(
    ("partition", "step", "asked"),
    [
        ("cpu", Step, (16, 20_000, 2 * DAY + 30, 0)),
        ("cpu", OnGpu, (16, 20_000, 2 * DAY + 30, 0)),
        ("debug", Step, (2, 4000, 30, 0)),
        ("debug,cpu", Step, (16, 20_000, 2 * DAY + 30, 0)),
        ("mixed", Step, (32, 36_000, 4 * DAY, 0)),
        ("mixed", OnGpu, (8, 30_000, 4 * DAY, 1)),
        ("of_another_cluster", Step, (32, 36_000, DAY, 0)),
    ],
)
def test_the_last_retry_fits_one_node_of_its_partition(partition, step, asked):
    chain = [step(size=5000 * HOUR, threads=32)] * 10
    assert needs(chain, Cost(), CLUSTER.offer(partition), attempt=3)[:4] == asked


def test_slurm_s_answers_are_read():
    assert (CLUSTER.default, CLUSTER.with_gpus) == ("cpu", ["mixed"])
    assert [node.gpus for node in CLUSTER.partitions["mixed"]] == [0, 6]


def test_an_epoch_is_cut_into_submissions_that_fit_the_partition(project):
    project.configure(datasets={"train": {"chunks": 5}}, train={"epochs": 1})
    eight_minutes = Cost(per_second=project.steps("train_chunk")[0].size / 8 / 60 / 2)
    share = partial(share_of_limit, cost=eight_minutes, offer=CLUSTER.offer("debug"))
    assert chains_of(project, share=share) == [["1.1", "1.2"], ["1.3", "1.4"], ["1.5"]]


def chains_of(project, target=None, share=lambda step: 0):
    def temporary(step):
        return step.rule == "train_chunk" and step.at != target

    chains = Chains.find(project.plan().steps, lambda step: True, temporary, share)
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
    lacking = {
        rule for rule, each in asked.items() if not ("mem_mb=" in each and "runtime=" in each)
    }
    assert lacking == {"keep_checkpoint", "select_model", "publish_model", "wer"}  # they run here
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
