"""A row of the comparison with pytorch-kaldi, as a benchmark."""

from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.tools.bench.settings import VersusSettings, checked
from werflow.tools.bench.spec import Spec
from werflow.tools.bench.trial import Trial
from werflow.tools.bench.versus import ROWS, Metrics, Setup

NAMES = {f"versus.{name}": row for name, row in ROWS.items()}
FIXED = (
    *("model", "mode", "precision", "measure", "batch_size", "steps", "warmup", "device"),
    *("inter_threads", "instances", "ranks", "launcher"),
)


def _path(given: str | None) -> Path | None:
    return Path(given).expanduser() if given else None


class Comparison:
    def __init__(self, spec: Spec) -> None:
        for name in FIXED:
            if getattr(spec, name) != Spec.model_fields[name].default:
                option = name.replace("_", "-")
                raise WerflowError(f"{spec.benchmark} takes no --{option}: a row fixes its own.")
        if spec.data is None:
            raise WerflowError(f"{spec.benchmark} needs a corpus. Name its folder with --data.")
        settings = checked(VersusSettings, spec, list(VersusSettings.model_fields))
        self.row = NAMES[spec.benchmark]
        self.setup = Setup(
            corpus=Path(spec.data),
            work=_path(settings.work) or Path(spec.folder, "work"),
            pytorch_kaldi=_path(settings.pytorch_kaldi),
            kaldi=_path(settings.kaldi),
            epochs=settings.epochs or Setup.epochs,
            threads=spec.threads,
        )

    def run(self, trial: Trial) -> Metrics:
        found = self.row(self.setup)
        if "training_speedup" in found:  # these rows have two possible rivals
            found["rival_is_pytorch_kaldi"] = float(self.setup.pytorch_kaldi is not None)
        return found
