"""The model's outputs, `decode:` and `score:`, from `[forward]` and `[decoding]`."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from werflow.config.merge import Tree
from werflow.config.recognition import Decode, ScoreSettings
from werflow.tools.cfg.options import CfgSection

_SEARCH = {
    "beam": "beam",
    "lattice_beam": "latbeam",
    "acoustic_scale": "acwt",
    "min_active": "min_active",
    "max_active": "max_active",
    "max_mem": "max_mem",
}
_SCORING_OPTION = re.compile(r"--(min.lmwt|max.lmwt|word.ins.penalty)[ =]+(\S+)")
PHONE_MAP = "conf/phones.60-48-39.map"


class _Script(NamedTuple):
    lowest: int
    highest: int
    maps_phones: bool


# pytorch-kaldi's own scoring scripts, with the LM weights that each tries by default.
_SCRIPTS = {
    "local/score.sh": _Script(1, 10, True),
    "local/score_basic.sh": _Script(1, 10, True),
    "local/score_sclite.sh": _Script(1, 10, True),
    "local/score_phrich.sh": _Script(1, 15, True),
    "local/score_wsj.sh": _Script(5, 20, False),
}


class ForwardOutput(NamedTuple):
    """One output that `[forward]` names."""

    node: str
    counts: str | None
    """A label stream, or a counts file."""
    decode: bool
    save: bool


def outputs(forward: CfgSection) -> list[ForwardOutput]:
    forward.unneeded("max_nr_of_parallel_forwarding_processes")
    nodes = forward.items("forward_out")
    keys = ("normalize_posteriors", "require_decoding", "save_out_file")
    flags = {key: forward.flags(key) for key in keys}
    counts = forward.items("normalize_with_counts_from", "")
    needed = max((n for n, on in enumerate(flags[keys[0]][: len(nodes)], 1) if on), default=0)
    for key, values in flags.items():
        if len(values) != len(nodes):
            raise forward.error(key, f"give one value for each of the {len(nodes)} forward_out.")
    if len(counts) < needed:
        raise forward.error("normalize_with_counts_from", "give a label or file for each output.")
    return [
        ForwardOutput(node, counts[index] if divide else None, decode, save)
        for index, (node, divide, decode, save) in enumerate(
            zip(nodes, *flags.values(), strict=True)
        )
    ]


def decode(decoding: CfgSection) -> Tree:
    decoding.unneeded("decoding_proto", "decoding_script_folder")
    if decoding.text("decoding_script", "decode_dnn.sh") != "decode_dnn.sh":
        decoding.note("decoding_script", "it is not run. werflow calls latgen-faster-mapped.")
    for key, inert in (("max_arcs", "-1"), ("norm_vars", "false")):
        if decoding.text(key, inert).lower() != inert:
            decoding.note(key, "it has no effect, as in pytorch-kaldi.")
    if decoding.flag("skip_scoring", "false"):
        decoding.note("skip_scoring", "every set that has a `text` is scored.")
    return decoding.translate(Decode, _SEARCH)


def _grid(decoding: CfgSection, script: _Script | None) -> Tree:
    text = decoding.text("scoring_opts", "").strip("\"'")
    given = {name[:3]: value for name, value in _SCORING_OPTION.findall(text)}
    if rest := _SCORING_OPTION.sub("", text).strip():
        decoding.note("scoring_opts", f"{rest!r} has no counterpart.")
    grid: Tree = {}
    if script or "min" in given or "max" in given:
        weights = ScoreSettings().lm_weights
        usual = script[:2] if script else (min(weights), max(weights))
        ends = [given.get("min", f"{usual[0]:g}"), given.get("max", f"{usual[1]:g}")]
        whole = all(re.fullmatch(r"[0-9]{1,3}", end) for end in ends)
        if not whole or not 0 < int(ends[0]) <= int(ends[1]):
            raise decoding.error("scoring_opts", "expected whole LM weights, from 1 upwards.")
        grid["lm_weights"] = list(range(int(ends[0]), int(ends[1]) + 1))
    if script or "wor" in given:
        penalties = given.get("wor", "0").split(",")
        grid |= decoding.translate(
            ScoreSettings, {"penalties": "scoring_opts"}, penalties=penalties
        )
    return grid


def score(decoding: CfgSection) -> Tree:
    name = str(PurePosixPath(decoding.text("scoring_script")))
    script = _SCRIPTS.get(name)
    values = _grid(decoding, script)
    if not script:
        decoding.note(
            "scoring_script", "it is not run. If it filters words, set score.ignore or score.map."
        )
    elif script.maps_phones:
        values["map"] = str(PurePosixPath(decoding.text("decoding_script_folder"), PHONE_MAP))
    if name == "local/score_phrich.sh":
        values["ignore"] = ["sil"]
    if name == "local/score.sh":
        decoding.note(
            "scoring_script",
            "taken for TIMIT's, which maps to 39 phones. A missed silence counts as an error "
            "here, where sclite forgives it.",
        )
    return values
