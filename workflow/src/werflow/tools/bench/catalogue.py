"""Which benchmarks, and which combinations of choices, there are. It never imports torch."""

from pathlib import Path
from typing import NamedTuple

from werflow.common.errors import WerflowError, suggest
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.tools.bench.settings import AcousticSettings, checked
from werflow.tools.bench.spec import ACOUSTIC, Spec
from werflow.training.store import StoredChunk

DEFAULT_MODEL = "mlp"
UNTRAINED = ("preset", "config")
TRAINED = ("checkpoint", "export")
PRECISIONS = {"inference": ("fp32", "bf16", "int8"), "training": ("fp32", "bf16")}
STEP_KEYS = (
    *("optimizer", "lr", "batch_size", "max_length", "clip", "dropout", "label_smoothing"),
    *("cuda_graphs", "networks"),
)


class Combination(NamedTuple):
    """A mode and a kind of data, the kinds of model that they take, and the accuracy measured."""

    mode: str
    data: str
    models: tuple[str, ...]
    accuracy: str | None = None


COMBINATIONS = [
    Combination("inference", "synthetic", UNTRAINED + TRAINED),
    Combination("inference", "chunks", UNTRAINED),
    Combination("inference", "chunks", TRAINED, "frame error"),
    Combination("inference", "speech", ("export",), "WER"),
    Combination("training", "synthetic", UNTRAINED + TRAINED),
    Combination("training", "chunks", UNTRAINED + TRAINED, "frame error"),
]


def model_kind(model: str | None) -> str:
    if model is None or model in FRAME_PRESETS:
        return "preset"
    path = Path(model)
    if not path.exists():
        hint = "" if "/" in model else suggest(model, FRAME_PRESETS)
        raise WerflowError(f"--model {model}: no such preset, file or folder.{hint}")
    if path.is_dir() or path.suffix == ".json":
        return "export"
    return "config" if path.suffix.lower() in (".yaml", ".yml") else "checkpoint"


def stored_chunks(folder: str | Path) -> list[StoredChunk]:
    tables = sorted(Path(folder).glob("[!.]*.bin"))
    pairs = [(table, table.with_suffix(".json")) for table in tables]
    return [StoredChunk(table, index) for table, index in pairs if index.exists()]


def data_kind(data: str | None) -> str:
    if data is None:
        return "synthetic"
    if not Path(data).exists():
        raise WerflowError(f"--data {data}: no such file or folder.")
    return "chunks" if stored_chunks(data) else "speech"


def combinations() -> str:
    rows = [("--mode", "--data", "--model", "--precision", "--measure")]
    for mode, data, models, accuracy in COMBINATIONS:
        measures = f"speed, accuracy ({accuracy}), both" if accuracy else "speed"
        rows.append((mode, data, ", ".join(models), ", ".join(PRECISIONS[mode]), measures))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
    return "\n".join([*lines, "int8 and --instances are for --device cpu."])


def listing() -> str:
    return "\n\n".join(
        [
            f"--benchmark {ACOUSTIC} (the default)\n{combinations()}",
            f"Presets: {', '.join(FRAME_PRESETS)}",
            "--benchmark FILE.py:CLASS or MODULE:CLASS, for one of your own",
        ]
    )


def _matching(spec: Spec) -> list[Combination]:
    model, data = model_kind(spec.model), data_kind(spec.data)
    return [c for c in COMBINATIONS if (c.mode, c.data) == (spec.mode, data) and model in c.models]


def check(spec: Spec) -> None:
    if spec.benchmark == ACOUSTIC:
        _check_acoustic(spec)
    elif ":" not in spec.benchmark:
        hint = suggest(spec.benchmark, [ACOUSTIC])
        raise WerflowError(
            f"no benchmark is named {spec.benchmark!r}.{hint} Name your own as FILE.py:CLASS."
        )
    elif (file := spec.own_file) and not file.is_file():
        raise WerflowError(f"{file}: no such file.")


def _check_acoustic(spec: Spec) -> None:
    exists = any(combination.accuracy or spec.measure == "speed" for combination in _matching(spec))
    cpu_only = spec.precision == "int8" or spec.instances > 1
    if (
        not exists
        or spec.precision not in PRECISIONS[spec.mode]
        or (cpu_only and spec.device != "cpu")
    ):
        raise WerflowError(
            f"no benchmark has mode {spec.mode}, data {data_kind(spec.data)}, model "
            f"{model_kind(spec.model)}, precision {spec.precision}, measure {spec.measure} and "
            f"device {spec.device}. There are:\n{combinations()}"
        )
    acoustic_settings(spec)


def acoustic_settings(spec: Spec) -> AcousticSettings:
    """The settings, checked. One that would change nothing is refused, lest a summary claim it."""
    model, data = model_kind(spec.model), data_kind(spec.data)
    training, accuracy = spec.mode == "training", spec.measure != "speed"
    usable = {
        "seed": True,
        "frames": data == "synthetic",
        "dim labels": data == "synthetic" and model in UNTRAINED,
        "model": model in UNTRAINED,
        "experiment": model == "config",
        "train": training,
        "dev": training and accuracy,
        "scp pipe": data == "speech",
        "decode score": data == "speech" and accuracy,
    }
    names = [name for names, fits in usable.items() if fits for name in names.split()]
    settings = checked(spec, names)
    for key in (key for key in settings.train if key not in STEP_KEYS):
        raise WerflowError(f"train.{key} is not a setting of a step.{suggest(key, STEP_KEYS)}")
    return settings
