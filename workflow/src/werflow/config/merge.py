"""Laying one config fragment over another: files, experiments and presets."""

from typing import Any

from werflow.common.errors import WerflowError, suggest
from werflow.config.presets import PRESETS
from werflow.config.sized import SIZED_PRESETS, Speech

DEFAULT_PRESET = "mlp"

Tree = dict[str, Any]


def _long_form(value: Any, keys: tuple[str, ...]) -> Any:
    """Spell out the short forms, and drop sections left empty, so that fragments can merge."""
    if isinstance(value, dict):
        return {str(key): _long_form(inner, (*keys, str(key))) for key, inner in value.items()}
    if isinstance(value, str):
        if keys == ("model",):
            return {"preset": value}
        if keys in [("encoder",), ("neural_lm",)]:
            return {"name": value}
        if keys[-1:] == ("optimizer",) or keys == ("features",):
            return {"type": value}
        if len(keys) == 2 and keys[0] == "datasets":
            return {"dir": value}
    if value is None and keys in [("train",), ("decode",), ("score",), ("gmm",), ("features",)]:
        return {}
    return value


def _replaces(base: Tree, over: Tree, keys: tuple[str, ...]) -> bool:
    """Options of one kind of model, network or optimizer make no sense for another."""
    if keys == ("model",):
        complete = "graph" in over and "networks" in over and "preset" not in over
        return complete or over.get("preset", base.get("preset")) != base.get("preset")
    typed = keys[-1:] == ("optimizer",) or (keys[:-1] == ("model", "networks"))
    return typed and over.get("type", base.get("type")) != base.get("type")


def _merge(base: Any, over: Any, keys: tuple[str, ...]) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)) or _replaces(base, over, keys):
        return over
    return base | {key: _merge(base.get(key), over[key], (*keys, key)) for key in over}


def merge(base: Tree, over: Tree) -> Tree:
    """
    >>> merge({"train": {"epochs": 4, "lr": 0.1}}, {"train": {"lr": 0.2}})
    {'train': {'epochs': 4, 'lr': 0.2}}
    """
    return _merge(_long_form(base, ()), _long_form(over, ()), ())


def _given(given: Tree, section: str, key: str) -> Any:
    """Before validation, so a section may be anything."""
    return own.get(key) if isinstance(own := given.get(section), dict) else None


def _preset(name: str, given: Tree, speech: Speech) -> Tree:
    if name in PRESETS:
        return PRESETS[name]
    if name not in SIZED_PRESETS:
        known = [*PRESETS, *SIZED_PRESETS]
        raise WerflowError(f"no preset is named {name!r}.{suggest(name, known)}")
    kind, kaldi = _given(given, "features", "type"), bool(given.get("graph"))
    audio = speech.audio and not kaldi and kind != "kaldi"
    filterbank, sat = (
        audio and kind in (None, "fbank"),
        _given(given, "gmm", "last") in (None, "sat"),
    )
    preset = SIZED_PRESETS[name](Speech(speech.hours, audio, kaldi, filterbank, sat))
    if kind and kind != preset.get("features", {}).get("type"):
        preset.pop("features", None)  # its options are another type's
    return {"subwords": "auto"} | preset


def with_preset(given: Tree, speech: Speech | None = None) -> Tree:
    """Put the preset's model, features and training settings under the user's."""
    given = merge({}, given)
    model = given.get("model") or {}
    if not isinstance(model, dict) or ("graph" in model and "preset" not in model):
        return given
    preset = _preset(str(model.get("preset", DEFAULT_PRESET)), given, speech or Speech())
    changes = {key: value for key, value in model.items() if key != "preset"}
    merged = merge(preset, given | {"model": {}})
    merged["model"] = preset["model"] | {
        key: _merge(preset["model"].get(key), value, ("model", key))
        for key, value in changes.items()
    }
    if "outputs" in changes:
        merged["model"]["outputs"] = changes["outputs"]
    train = merged["train"]
    if isinstance(train, dict) and isinstance(train["optimizer"], dict):
        other = train["optimizer"].get("type") != preset["train"]["optimizer"]["type"]
        if other and "lr" not in given["train"]:
            del train["lr"]
    return merged
