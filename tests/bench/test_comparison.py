from pathlib import Path

from werflow.tools.bench import comparison
from werflow.tools.bench.loading import benchmark_class
from werflow.tools.bench.spec import Spec
from werflow.tools.bench.versus import Setup


def test_a_row_gets_the_runs_corpus_threads_and_settings(trained, tmp_path, monkeypatch):
    (tmp_path / "rival").mkdir()
    (tmp_path / "rival/run_exp.py").touch()
    monkeypatch.setitem(comparison.NAMES, "versus.mlp", lambda setup: {"training_speedup": setup})
    settings = {"pytorch_kaldi": str(tmp_path / "rival"), "epochs": 2}
    spec = Spec(benchmark="versus.mlp", data=str(trained.folder), folder="/run", settings=settings)
    expected = Setup(trained.folder, Path("/run/work"), tmp_path / "rival", epochs=2, threads=1)
    found = benchmark_class(spec)(spec).run(None)
    assert found == {"training_speedup": expected, "rival_is_pytorch_kaldi": 1}
