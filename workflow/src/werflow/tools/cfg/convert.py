"""A whole cfg as a checked werflow config."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from werflow.config.experiment import Experiment
from werflow.config.load import DEFAULT_EXPERIMENT, RESERVED_NAMES, resolve
from werflow.config.merge import Tree
from werflow.config.text import Lines
from werflow.tools.cfg import recognition, training
from werflow.tools.cfg.datasets import Data
from werflow.tools.cfg.model import ImportedModel
from werflow.tools.cfg.options import CfgSection
from werflow.tools.cfg.reading import Cfg

SECTIONS = re.compile(r"exp|data_use|batches|model|forward|decoding|.*(dataset|architecture).*")


@dataclass(frozen=True)
class Imported:
    """A cfg translated into werflow's config."""

    values: Tree
    notes: list[str]
    """Every option that is not honoured as written, with its line."""


def _name(exp: CfgSection) -> str:
    last = PurePosixPath(exp.text("out_folder")).name
    name = re.sub(r"[^A-Za-z0-9_=+-]+", "_", last).strip("_=+-")[:80] or DEFAULT_EXPERIMENT
    name = f"exp_{name}" if name.lower() in RESERVED_NAMES else name
    exp.note("out_folder", f"the results are in results/{name}.")
    return name


def _run(exp: CfgSection) -> Tree:
    exp.unneeded("save_gpumem")
    if exp.text("cmd", ""):
        exp.note("cmd", "for a cluster, use a Snakemake profile: werflow run --profile.")
    if exp.flag("multi_gpu", "False"):
        exp.note("multi_gpu", "a network trains on one GPU unless you set train.devices.")
    seed = exp.text("seed")
    if not re.fullmatch(r"[0-9]{1,18}", seed):
        raise exp.error("seed", f"expected a whole number from 0, not {seed!r}.")
    values: Tree = (
        {} if int(seed) == Experiment.model_fields["seed"].default else {"seed": int(seed)}
    )
    return values | ({} if exp.flag("use_cuda") else {"device": "cpu"})


def _note_the_rest(cfg: Cfg) -> None:
    for name, section in cfg.sections.items():
        if name == "cfg_proto":
            section.unneeded("cfg_proto", "cfg_proto_chunk")
        elif not SECTIONS.fullmatch(name):
            section.leave_out("pytorch-kaldi has no such section.")
        for options, key in section.unread():
            options.note(key, f"ignored, as nothing in {options.title} reads it.")
    if unneeded := ", ".join(sorted(cfg.notes.unneeded)):
        cfg.notes.lines.append(f"{cfg.path}: werflow has no use for {unneeded}.")


def _places(cfg: Cfg, values: Tree) -> Lines:
    """The cfg's line for each top-level key, for faults that show only in the whole config."""
    places: Lines = {(key,): str(cfg.path) for key in values}
    places |= {("use",): cfg["data_use"].place, ("model",): cfg["model"].at("model")}
    for name, section in cfg.named("dataset", "data_name").items():
        places["datasets", name] = section.at("data_name")
    return places


def convert(path: Path, overrides: Sequence[str] = ()) -> Imported:
    """Translate a cfg. This reads the cfg alone, and none of the files that it names."""
    cfg = Cfg(path, overrides)
    exp, decoding, data = cfg["exp"], cfg["decoding"], Data(cfg)
    model = ImportedModel(cfg, data)
    values = {
        "experiments": {_name(exp): {}},
        **data.values(model.features, list(model.labels), model.decodes),
        "labels": model.labels,
        "model": model.values(),
        **_run(exp),
        "train": training.train(exp, cfg["batches"], model.training, model.sequential),
    }
    if model.decodes:
        search = {"decode": recognition.decode(decoding), "score": recognition.score(decoding)}
        values |= {key: section for key, section in search.items() if section}
    else:
        decoding.leave_out("no output is decoded.")
    _note_the_rest(cfg)
    resolve(values, _places(cfg, values))
    return Imported(values, list(dict.fromkeys(cfg.notes.lines)))
