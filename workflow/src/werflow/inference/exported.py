"""An exported folder, checked before any audio is read."""

from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.common.files import read_json
from werflow.config.data import Features
from werflow.inference.export import ALIGNING, FILES, FORMAT, OWN_GMM, Settings


@dataclass(frozen=True)
class Export:
    folder: Path
    settings: Settings
    streams: dict[str, Features]
    """The settings of each feature stream, or of what it is adapted from."""
    adapted: list[str]
    """The `fmllr` streams."""
    copies: dict[str, Path] = field(default_factory=dict)
    """Files that are read in place of the folder's."""

    def __getitem__(self, name: str) -> Path:
        return self.copies.get(name, self.folder / FILES[name])

    def filled(self, name: str) -> Path | None:
        """A file that the model has no use for is empty."""
        return self[name] if self[name].stat().st_size else None

    @property
    def fmllr_gmm(self) -> tuple[Path, Path]:
        """The GMM that adapts features, and its graph."""
        model, graph = OWN_GMM if self.settings.own_gmm else ("transitions", "graph")
        return self[model], self[graph]


def _find(given: Path) -> Path:
    for settings in (given / FILES["settings"], given / "export" / FILES["settings"], given):
        if settings.name == FILES["settings"] and settings.is_file():
            return settings
    target = "results/NAME/export/settings.json"
    raise WerflowError(f"{given}: not an exported model. Make one with `werflow run {target}`.")


def _read_settings(path: Path) -> Settings:
    try:
        values = read_json(path)
        later = values["format"] > FORMAT
    except (ValueError, LookupError, TypeError, RecursionError):
        raise WerflowError(f"{path}: not an export's settings, or damaged. Export again.") from None
    if later:
        raise WerflowError(f"{path}: made by a later release of werflow. Upgrade to read it.")
    try:
        return Settings.model_validate(values)
    except ValidationError as error:
        fault = error.errors()[0]
        key = ".".join(map(str, fault["loc"]))
        raise WerflowError(f"{path}: {key}: {fault['msg']}. Mend it, or export again.") from None


def open_export(location: str | Path) -> Export:
    """Takes the folder, its `settings.json`, or the experiment's folder that holds it."""
    path = _find(Path(location).expanduser())
    settings, folder = _read_settings(path), path.parent
    later = {  # files that an older export lacks, and whether this one uses them
        OWN_GMM: settings.own_gmm,
        ALIGNING: bool(settings.aligning),
        ("neural_lm",): settings.neural_lm,
        ("encoder",): bool(settings.encoder_frame_ms),
    }
    needed = FILES.keys() - {key for keys in later for key in keys}
    needed |= {key for keys, used in later.items() if used for key in keys}
    for file in (folder / name for key, name in FILES.items() if key in needed):
        if not file.is_file():
            raise WerflowError(f"{file}: no such file. Copy the whole folder, or export again.")
    header = tensors.load(folder / FILES["model"], ())[1]
    if settings.output not in header["model"]["outputs"]:
        raise WerflowError(f"{path}: the model has no output {settings.output!r}. Export again.")
    adapted = [name for name, each in header["features"].items() if each["type"] == "fmllr"]
    if adapted and not settings.fmllr:
        raise WerflowError(f"{path}: the model needs fmllr, which is not set. Export again.")
    streams = {
        name: Features.model_validate(each.get("from", each))
        for name, each in header["features"].items()
    }
    return Export(folder, settings, streams, adapted)
