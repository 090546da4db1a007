"""The migration of an export of format 1, in memory, to today's manifest.

Format 1 kept its streams' settings in the network's header, recorded no digests, and had an empty
file for each part that a model lacked.
"""

from pathlib import Path
from typing import Any

from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.lang.phones import Phones
from werflow_runtime.manifest import FORMAT
from werflow_runtime.settings import Segmentation

KEPT = ("werflow", "experiment", "decode", "mbr", "ignore", "word_bounds", "lm_weight", "penalty")
NEEDED = ("model.safetensors", "final.mdl", "HCLG.fst", "words.txt")
OPTIONAL = (
    *("word_bounds.int", "code.zip", "final.mat", "final.alimdl", "G.fst", "G.carpa", "g2p.npz"),
    *("encoder.safetensors", "neural_lm.zip", "gmm.mdl", "gmm.fst", "gmm.tree", "lexicon.txt"),
)


def _front_end(name: str, stream: dict[str, Any], settings: dict[str, Any]) -> dict[str, Any]:
    if stream["type"] != "fmllr":
        repeated = stream["type"] == "encoder" and settings["encoder_frame_ms"] == 10
        return {"features": stream, "repeated": repeated, "example": settings["archives"].get(name)}
    model, graph = ("gmm.mdl", "gmm.fst") if settings.get("own_gmm") else ("final.mdl", "HCLG.fst")
    context, phones = settings["fmllr"]["context"], Phones(**settings["fmllr"]["phones"])
    fmllr = {"context": context, "silence": phones.silence_list, "model": model, "graph": graph}
    return {"features": stream["from"], "fmllr": fmllr}


def migrate(settings: dict[str, Any], path: Path) -> dict[str, Any]:
    """The manifest for the `settings` that were read from `path`."""
    streams = tensors.load(path.with_name("model.safetensors"), ())[1]["features"]
    present = [name for name in OPTIONAL if path.with_name(name).is_file()]
    filled = [name for name in present if path.with_name(name).stat().st_size]
    try:
        front_ends = {name: _front_end(name, stream, settings) for name, stream in streams.items()}
        stored = any(stage["features"]["type"] == "kaldi" for stage in front_ends.values())
        rescorers = {"ngram": settings["rescore"], "neural": settings.get("neural_lm")}
        return {key: settings[key] for key in KEPT} | {
            "format": FORMAT,
            "speakers": "folder",
            "segmenter": None if stored else Segmentation(),
            "front_ends": front_ends,
            "network": {
                "output": settings["output"],
                "frame_shift": settings.get("frame_shift", 0.01),
                "rounded": settings.get("rounded_scores", False),
                "libraries": settings["libraries"],
            },
            "rescorers": [name for name, used in rescorers.items() if used],
            "aligning": settings.get("aligning"),
            "files": dict.fromkeys([*NEEDED, *filled]),
        }
    except (LookupError, TypeError, AttributeError, ValueError):
        raise WerflowError(f"{path}: not an export's settings, or damaged. Export again.") from None
