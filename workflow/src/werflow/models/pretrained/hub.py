"""A model's files: in the user's folder, or in the Hugging Face cache, which is filled once."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from werflow.common.errors import WerflowError
from werflow.common.files import read_json
from werflow.common.screen import screen
from werflow.models.pretrained.adapters import adapter_files, choose_adapter

CONFIG = "config.json"
WEIGHTS = ("model.safetensors", "pytorch_model.bin")  # the second is read as tensors alone
INDEX = ".index.json"
SETTINGS = ["*.json", "merges.txt", "*.model"]
REFUSED = (401, 403, 404)
PATIENCE = 30  # seconds for the hub to answer
_HUB_NAME = re.compile(r"((?:\w[\w.-]*/)?\w[\w.-]*)(?:@(\w[\w./-]*))?")

Alternatives = Sequence[str]
"""Names of files, any one of which will do."""


class Wanted(NamedTuple):
    """A model that a config names, and what it must have."""

    name: str
    """A folder or `REPOSITORY[@REVISION]`. Either may end in `#ADAPTER`."""
    needed: Sequence[Alternatives]
    """Files beside the config and the weights."""
    check: Callable[[dict[str, Any]], object]
    """A check that may refuse the model's config, before any weights are downloaded."""
    language: str | None = None
    transcribes: bool = False

    def _parts(self) -> tuple[str, str | None]:
        source, mark, adapter = self.name.rpartition("#")
        whole = not mark or os.path.isdir(os.path.expanduser(self.name))
        return (self.name, None) if whole else (source, adapter)

    @property
    def source(self) -> str:
        return self._parts()[0]

    def adapter(self, folder: Path) -> Alternatives:
        """The files that can hold the adapter for `language`. Empty if none is to be loaded."""
        code = choose_adapter(folder, self._parts()[1], self.language, self.transcribes)
        return adapter_files(code) if code else ()


def require_extra() -> None:
    if not find_spec("transformers"):
        raise WerflowError(
            "pretrained models need the `transformers` package. Install werflow's extra: "
            'pip install ".[pretrained]" in its clone.'
        )


def read_config(folder: Path) -> dict[str, Any]:
    """The values in a model's `config.json`."""
    with suppress(ValueError, TypeError, LookupError):
        if isinstance((config := read_json(folder / CONFIG))["model_type"], str):
            return config
    raise WerflowError(f"{folder / CONFIG}: not a config of transformers, with a `model_type`.")


def _shards(index: Path) -> list[str]:
    """The files that an index names, unless it is unreadable or reaches out of its folder."""
    with suppress(OSError, ValueError, LookupError, TypeError, AttributeError):
        shards = sorted(set(read_json(index)["weight_map"].values()))
        if not any(os.path.isabs(shard) or ".." in Path(shard).parts for shard in shards):
            return shards
    return []


def weight_files(folder: Path) -> list[Path]:
    """The weights that transformers will read, after their index. Empty if any is absent."""
    for name in WEIGHTS:
        if (folder / name).is_file():
            return [folder / name]
        shards = [folder / shard for shard in _shards(folder / f"{name}{INDEX}")]
        if shards and all(map(Path.is_file, shards)):
            return [folder / f"{name}{INDEX}", *shards]
    return []


def first_present(folder: Path, names: Alternatives) -> list[Path]:
    """The first of the files that is there, or nothing."""
    return [folder / name for name in names if (folder / name).is_file()][:1]


def _lacking(folder: Path, needed: Iterable[Alternatives]) -> list[Alternatives]:
    return [names for names in needed if names and not first_present(folder, names)]


def _require(folder: Path, needed: Iterable[Alternatives]) -> None:
    if lacking := _lacking(folder, needed):
        raise _incomplete(" or ".join(lacking[0]))


def _incomplete(lacking: str) -> WerflowError:
    return WerflowError(f"it has no {lacking}. Is it a model in transformers' form?")


@contextmanager
def _asking_hub() -> Iterator[None]:
    from huggingface_hub import errors

    try:
        yield
    except errors.GatedRepoError:
        raise WerflowError("it is gated. Accept its terms on the hub, and set HF_TOKEN.") from None
    except errors.RevisionNotFoundError:
        raise WerflowError("it has no such branch, tag or commit on the hub.") from None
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


class _HubModel:
    """A repository at one commit: the cache's for the revision, or else the hub's of today.

    Files come one by one: `snapshot_download` passes over failures, and some mirrors refuse it.
    """

    def __init__(self, source: str) -> None:
        if os.path.exists(source) or not (match := _HUB_NAME.fullmatch(source)):
            raise WerflowError(
                "it is neither a folder nor a hub name, such as facebook/wav2vec2-base."
            )
        self._repository, self._revision = match.groups()

    def cached(self) -> Path | None:
        """The commit's folder, which is named after it, once the cache has its config."""
        from huggingface_hub import try_to_load_from_cache

        with suppress(ValueError):  # the download will say what is wrong with the name
            config = try_to_load_from_cache(self._repository, CONFIG, revision=self._revision)
            return Path(config).parent if isinstance(config, str) else None
        return None

    def _commit(self) -> str | None:
        return folder.name if (folder := self.cached()) else self._revision

    @cached_property
    def _listed(self) -> list[str]:
        from huggingface_hub import HfApi

        with _asking_hub():
            about = HfApi().model_info(self._repository, revision=self._commit(), timeout=PATIENCE)
        return [file.rfilename for file in about.siblings or ()]

    def _fetch(self, file: str) -> Path:
        from huggingface_hub import hf_hub_download

        with _asking_hub():
            return Path(hf_hub_download(self._repository, file, revision=self._commit()))

    def fetch_settings(self) -> Path:
        """Download all but the weights, and return the folder."""
        if CONFIG not in self._listed:
            raise _incomplete(CONFIG)
        folder = self._fetch(CONFIG).parent
        for file in self._listed:
            if file != CONFIG and "/" not in file and any(fnmatch(file, p) for p in SETTINGS):
                self._fetch(file)
        return folder

    def fetch_weights(self, folder: Path, adapter: Alternatives) -> None:
        """Download the first form of the weights, and of the adapter, that the hub has whole."""
        screen.say_once(f"Downloading {self._repository}, once, to the Hugging Face cache.")
        weights = [form for name in WEIGHTS for form in ([name], _shards(folder / (name + INDEX)))]
        for forms in ([[name] for name in adapter], [] if weight_files(folder) else weights):
            for file in next((form for form in forms if form and {*form} <= {*self._listed}), []):
                self._fetch(file)


def at_hand(wanted: Wanted) -> Path | None:
    """The model's folder, if no download is needed. It never asks the network."""
    require_extra()
    if (local := Path(os.path.expanduser(wanted.source))).is_dir():
        return local
    folder = _HubModel(wanted.source).cached()
    if not (folder and weight_files(folder)):
        return None
    return None if _lacking(folder, [*wanted.needed, wanted.adapter(folder)]) else folder


def _check_settings(folder: Path, wanted: Wanted) -> None:
    _require(folder, [[CONFIG]])
    wanted.check(read_config(folder))
    _require(folder, wanted.needed)


def locate(wanted: Wanted) -> Path:
    """The model's folder, downloaded if need be. An error's message follows the model's name."""
    if folder := at_hand(wanted):
        _check_settings(folder, wanted)
    else:
        model = _HubModel(wanted.source)
        _check_settings(folder := model.fetch_settings(), wanted)
        model.fetch_weights(folder, wanted.adapter(folder))
    _require(folder, [wanted.adapter(folder)])
    if not weight_files(folder):
        raise WerflowError(f"it has no {' or '.join(WEIGHTS)}, whole or in shards.")
    return folder
