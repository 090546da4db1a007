"""The documented ways to build on the workflow, run from the pages that show them."""

import re
import shutil
import sys

import pytest

from support import ROOT, read_table


def python_blocks(page, heading):
    section = (ROOT / "docs" / page).read_text().partition(f"## {heading}\n")[2].split("\n## ")[0]
    return re.findall(r"```python\n(.*?)```", section, re.S)


def test_a_new_step_takes_a_class_a_rule_and_a_line(kaldi_project, tmp_path):
    step, rule, line = python_blocks("development.md", "Adding a step")
    for name in ("workflow", "profiles", "envs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "Snakefile", tmp_path)
    for name, text in [("src/werflow/steps/scoring.py", step), ("rules/scoring.smk", rule)]:
        with open(tmp_path / "workflow" / name, "a") as file:
            file.write(f"\n\n{text}")
    build = tmp_path / "workflow/src/werflow/pipeline/build.py"
    source = build.read_text().replace("    return Pipeline(", f"    {line}    return Pipeline(")
    build.write_text(f"{source}\nfrom werflow.steps.scoring import CountWords\n")

    target = "results/default/words/test.txt"
    kaldi_project.run("--snakefile", tmp_path / "Snakefile", target=target)
    hypotheses = read_table(kaldi_project / "results/default/decode/test/hyp.txt")
    assert int((kaldi_project / target).read_text()) == len(" ".join(hypotheses.values()).split())


@pytest.mark.slow
def test_a_users_snakefile_loads_ours_as_a_module(project):
    (project / "Snakefile").write_text(*python_blocks("results.md", "In your own Snakefile"))

    def run(*arguments):
        return project.command([sys.executable, "-m", "snakemake", "-c1", *arguments]).stdout

    def counts():
        return dict(
            line.split()[::-1] for line in (project / "phones.txt").read_text().splitlines()
        )

    run("phones.txt", "results/wer.txt")
    ctm = (project / "results/default/alignments/dev/phones.ctm").read_text().splitlines()
    assert sum(map(int, counts().values())) == len(ctm) > 100
    assert "Nothing to be done" in run("phones.txt", "results/wer.txt")

    before = counts()
    text = project / "data/dev/text"
    text.write_text(re.sub(r" .*", " one", text.read_text(), count=1))
    assert "train_mono" not in run("phones.txt")
    assert counts() != before


WAITING_JOBS = """
import threading

rule timers:
    input: "results/wer.txt"
    output: "timers/{job}"
    params: lambda wildcards: sum(isinstance(t, threading.Timer) for t in threading.enumerate())
    shell: "echo {params} > {output}"
"""


def test_the_scheduler_does_not_wake_more_often_as_jobs_end(project):
    (ours,) = python_blocks("results.md", "In your own Snakefile")
    (project / "Snakefile").write_text(ours + WAITING_JOBS)
    targets = [f"timers/{job}" for job in range(30)]
    project.command([sys.executable, "-m", "snakemake", "-c1", *targets])
    assert max(int((project / name).read_text()) for name in targets) in (1, 2)
