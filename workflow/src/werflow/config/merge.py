"""Laying one config fragment over another: files, experiments and presets."""

from typing import Any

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
    """Whether `over` names another kind of model, network or optimizer, with its own options."""
    if keys == ("model",):
        complete = "graph" in over and "networks" in over and "preset" not in over
        return complete or over.get("preset", base.get("preset")) != base.get("preset")
    typed = keys[-1:] == ("optimizer",) or (keys[:-1] == ("model", "networks"))
    return typed and over.get("type", base.get("type")) != base.get("type")


def merge_at(keys: tuple[str, ...], base: Any, over: Any) -> Any:
    """`over` laid over `base`, where both are the values of the nested `keys` of a config."""
    if not (isinstance(base, dict) and isinstance(over, dict)) or _replaces(base, over, keys):
        return over
    return base | {key: merge_at((*keys, key), base.get(key), over[key]) for key in over}


def merge(base: Tree, over: Tree) -> Tree:
    """The config `over` laid over `base`.

    >>> merge({"train": {"epochs": 4, "lr": 0.1}}, {"train": {"lr": 0.2}})
    {'train': {'epochs': 4, 'lr': 0.2}}
    """
    return merge_at((), _long_form(base, ()), _long_form(over, ()))
