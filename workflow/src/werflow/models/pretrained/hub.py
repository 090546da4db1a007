"""A model's files: in the user's folder, or in the Hugging Face cache, which is filled once."""

import os
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from werflow.common.errors import WerflowError
from werflow.common.files import read_json
from werflow.common.screen import screen

CONFIG = "config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # the second is read as tensors alone
INDEX = ".index.json"
SETTINGS = ["*.json", "merges.txt", "*.model"]
REFUSED = (401, 403, 404)
PATIENCE = 30  # seconds for the hub to answer
_HUB_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*")

Needed = Iterable[tuple[str, ...]]
"""Files beside the config and the weights, each with those that can stand for it."""


class Wanted(NamedTuple):
    name: str
    needed: Needed
    check: Callable[[dict[str, Any]], object]
    """It may refuse the model's config, before any weights are downloaded."""


def require_extra() -> None:
    if not find_spec("transformers"):
        raise WerflowError(
            "pretrained models need the `transformers` package. Install werflow's extra: "
            'pip install ".[pretrained]" in its clone.'
        )


def read_config(folder: Path) -> dict[str, Any]:
    with suppress(ValueError, TypeError, LookupError):
        if isinstance((config := read_json(folder / CONFIG))["model_type"], str):
            return config
    raise WerflowError(f"{folder / CONFIG}: not a config of transformers, with a `model_type`.")


def weight_files(folder: Path) -> list[Path]:
    """Those that transformers will read. None if any of them is absent."""
    for name in WEIGHTS:
        if (folder / name).is_file():
            return [folder / name]
        with suppress(OSError, ValueError, LookupError):
            shards = set(read_json(index := folder / f"{name}{INDEX}")["weight_map"].values())
            if all(map(Path.is_file, files := [folder / shard for shard in sorted(shards)])):
                return [index, *files]
    return []


def _lacking(folder: Path, needed: Needed) -> str | None:
    for names in [(CONFIG,), *needed]:
        if not any((folder / name).is_file() for name in names):
            return " or ".join(names)
    return None


def _incomplete(lacking: str) -> WerflowError:
    return WerflowError(f"it has no {lacking}. Is it a model in transformers' form?")


def _own_folder(name: str) -> Path | None:
    if (folder := Path(os.path.expanduser(name))).is_dir():
        return folder
    if folder.exists() or not _HUB_NAME.fullmatch(name):
        raise WerflowError("it is neither a folder nor a hub name, such as facebook/wav2vec2-base.")
    return None


def at_hand(wanted: Wanted) -> Path | None:
    """The model's folder, if no download is needed. It never asks the network."""
    require_extra()
    if folder := _own_folder(wanted.name):
        return folder
    from huggingface_hub import try_to_load_from_cache

    with suppress(ValueError):  # the download will say what is wrong with the name
        if isinstance(config := try_to_load_from_cache(wanted.name, CONFIG), str):
            folder = Path(config).parent
            return folder if weight_files(folder) and not _lacking(folder, wanted.needed) else None
    return None


@contextmanager
def _asking_hub() -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise WerflowError("it is gated. Accept its terms on the hub, and set HF_TOKEN.") from None
    except Exception as error:  # the hub's, the network's or the disk's
        status = getattr(getattr(error, "response", None), "status_code", None)
        if status in REFUSED or isinstance(error, errors.HFValidationError):
            raise WerflowError(
                "there is no such folder, and the hub has no such model for you. Check the "
                "spelling, or set HF_TOKEN if it is private."
            ) from None
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        raise WerflowError(
            "it is not in the Hugging Face cache, and cannot be downloaded. Run `werflow "
            f"check` where there is a network, or name a folder that holds it. {cause}"
        ) from None


def _download(name: str, patterns: list[str]) -> Path:
    """File by file: `snapshot_download` passes over failures, and some mirrors refuse it."""
    from huggingface_hub import HfApi, hf_hub_download

    with _asking_hub():
        found = HfApi().model_info(name, timeout=PATIENCE)
    listed = [each.rfilename for each in found.siblings or ()]
    if CONFIG not in listed:
        raise _incomplete(CONFIG)
    wanted = [f for f in listed if "/" not in f and any(fnmatch(f, each) for each in patterns)]
    with _asking_hub():
        fetched = [hf_hub_download(name, file) for file in wanted]
    return Path(fetched[0]).parent


def locate(wanted: Wanted) -> Path:
    """The model's folder. An error's message is meant to follow the model's name."""
    name, found = wanted.name, at_hand(wanted)
    folder = found or _download(name, SETTINGS)
    if (folder / CONFIG).is_file():
        wanted.check(read_config(folder))
    if lacking := _lacking(folder, wanted.needed):
        raise _incomplete(lacking)
    for kind in map(Path, () if found else WEIGHTS):
        if not weight_files(folder):
            screen.say_once(f"Downloading {name}, once, to the Hugging Face cache.")
            folder = _download(name, [*SETTINGS, kind.name, f"{kind.stem}-*{kind.suffix}"])
    if not weight_files(folder):
        raise WerflowError(f"it has no {' or '.join(WEIGHTS)}, whole or in shards.")
    return folder
