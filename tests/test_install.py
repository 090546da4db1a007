"""The wheel carries the whole workflow."""

import shutil
import subprocess
import sys
import zipfile

from support import ROOT, Project


def test_the_wheel_runs_the_workflow_away_from_the_checkout(project, tmp_path):
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, ROOT]
    subprocess.run(build, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path / "site-packages")
    installed = {"env": {"PYTHONPATH": str(tmp_path / "site-packages")}}

    Project(tmp_path).werflow("init", "new", **installed)
    planned = Project(tmp_path / "new").werflow("run", "-n", **installed).stdout
    assert "site-packages/werflow/bundle/profiles/default" in planned
    assert "rule train_chunk:" in planned
    again = Project(tmp_path).werflow("init", "new", check=False, **installed)
    assert again.returncode == 1
    assert "would be overwritten" in again.stdout

    expected = project.published()
    shutil.rmtree(project / "results/default")
    project.werflow("run", "results/wer.txt", "--cores", "1", **installed)
    assert project.published() == expected
