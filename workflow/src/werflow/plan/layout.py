"""Every rule's files. Nothing else spells a path under `results/`."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from string import Formatter

RESULTS = "results"
WORK = f"{RESULTS}/work"
WER_TEXT = f"{RESULTS}/wer.txt"
WER_JSON = f"{RESULTS}/wer.json"
METRICS = RESULTS + "/{owner}/metrics.jsonl"
MONITOR = f"{RESULTS}/monitor"
DOWNLOADS = f"{WORK}/.downloads"
LOCK = f"{WORK}/.lock"
RUNNING = f"{WORK}/.running"
SCRATCH = f"{WORK}/.scratch"
NODES = f"{WORK}/.nodes"
SNAPSHOT = f"{WORK}/.source"
SUPERSEDED = f"{WORK}/.superseded"
FACTS = Path(".snakemake/werflow")
RECORD_FORMAT = 1

_OWN = WORK + "/{owner}"
_PUBLIC = RESULTS + "/{owner}"


@dataclass(frozen=True)
class Rule:
    name: str
    folder: str
    files: Mapping[str, str]
    kaldi: bool = False
    """It starts Kaldi's programs."""
    network: bool = False
    """It loads torch."""
    temporary: bool = False
    local: bool = False
    """It is over in moments, so it is not worth a place in a cluster's queue."""

    @property
    def published(self) -> bool:
        """Its files are results, kept current for their own sake, and not a means to others."""
        return not self.folder.startswith(WORK)

    @property
    def outputs(self) -> dict[str, str]:
        return {name: f"{self.folder}/{file}" for name, file in self.files.items()}

    @property
    def wildcards(self) -> list[str]:
        pattern = next(iter(self.outputs.values()))
        return [name for _, name, _, _ in Formatter().parse(pattern) if name]

    @property
    def log(self) -> str:
        inner = [f"{{{name}}}" for name in self.wildcards if name != "owner"]
        base = _OWN if "owner" in self.wildcards else f"{WORK}/wer"
        return "/".join([base, "jobs", self.name, *inner]) + ".log"


def task_file(log: str) -> str:
    """Where a job's instructions are: beside its log."""
    return log.removesuffix(".log") + ".task"


def record_file(log: str) -> str:
    """Where a finished job says what it made, and from what."""
    return log.removesuffix(".log") + ".json"


_GMM = {"model": "final.mdl", "tree": "tree"}
_GRAMMAR = {"grammar": "LG.fst", "words": "words.txt", "lm": "G.fst", "lexicon": "lexicon.int"}
_CHUNK = {"frames": "{chunk}.bin", "index": "{chunk}.json"}
_CHECKPOINT = "epoch{epoch}.chunk{chunk}.safetensors"
_MODEL = {"model": "model.safetensors", "epochs": "epochs.csv", "summary": "res.res"}
_SCORE = {"hypotheses": "hyp.txt", "alignment": "alignment.txt", "score": "score.json"}
_ARCHIVE = {"ark": "{output}.ark", "scp": "{output}.scp"}
_EXPORT = {
    "settings": "settings.json",
    "model": "model.safetensors",
    "transitions": "final.mdl",
    "graph": "HCLG.fst",
    "words": "words.txt",
    "word_bounds": "word_bounds.int",
    "code": "code.zip",
    "transform": "final.mat",
    "unadapted": "final.alimdl",
    "old_lm": "G.fst",
    "new_lm": "G.carpa",
}
_CHARTS = ("learning", "wer", "speakers", "lm_weight", "resources", "timeline", "model")

RULES = {
    rule.name: rule
    for rule in [
        Rule("features", _OWN + "/features/{stream}/{set}", {"features": "{chunk}.ark"}),
        Rule("train_gmm", _OWN + "/gmm/{stage}", _GMM, kaldi=True),
        Rule("train_lda", _OWN + "/lda", _GMM | {"transform": "final.mat"}, kaldi=True),
        Rule("train_sat", _OWN + "/sat", _GMM | {"unadapted": "final.alimdl"}, kaldi=True),
        Rule("project", _OWN + "/lda/{set}", {"features": "{chunk}.ark"}, kaldi=True),
        Rule("adapt", _OWN + "/sat/{stage}/{set}", {"features": "{chunk}.ark"}, kaldi=True),
        Rule("count_pronunciations", _OWN + "/graph", {"counts": "counts.json"}, kaldi=True),
        Rule("align", _OWN + "/alignments/{set}", {"alignments": "{chunk}.ark"}, kaldi=True),
        Rule("import_alignments", _OWN + "/alignments/{set}", {"alignments": "{label}.zip"}),
        Rule("estimate_lm", _OWN + "/lm", {"lm": "lm.arpa"}),
        Rule("grammar", _OWN + "/graph", _GRAMMAR, kaldi=True),
        Rule("graph", _OWN + "/graph", {"graph": "HCLG.fst"}, kaldi=True),
        Rule(
            "gmm_decode_chunk",
            _OWN + "/gmm/lattices/{set}",
            {"lattices": "{chunk}.lat"},
            kaldi=True,
        ),
        Rule("make_chunk", _OWN + "/chunks/{set}", _CHUNK),
        Rule("statistics", _OWN + "/chunks", {"statistics": "statistics.safetensors"}, local=True),
        Rule(
            "init_model", _OWN + "/checkpoints", {"checkpoint": "start.safetensors"}, network=True
        ),
        Rule(
            "train_chunk",
            _OWN + "/training",
            {"checkpoint": _CHECKPOINT},
            network=True,
            temporary=True,
        ),
        Rule("keep_checkpoint", _OWN + "/checkpoints", {"checkpoint": _CHECKPOINT}, local=True),
        Rule(
            "validate",
            _OWN + "/validation",
            {"history": "epoch{epoch}.chunk{chunk}.json"},
            network=True,
        ),
        Rule("select_model", _OWN + "/checkpoints", {"model": "best.safetensors"}, local=True),
        Rule(
            "estimate_priors", _OWN + "/checkpoints", {"model": "priors.safetensors"}, network=True
        ),
        Rule(
            "forward_labelled",
            _OWN + "/realignment/{set}",
            {"scores": "{chunk}.ark"},
            network=True,
            temporary=True,
        ),
        Rule("publish_model", _PUBLIC, _MODEL, local=True),
        Rule(
            "forward_chunk",
            _OWN + "/forward/{output}/{set}",
            {"scores": "{chunk}.ark"},
            network=True,
        ),
        Rule("save_output", _PUBLIC + "/forward/{set}", _ARCHIVE),
        Rule(
            "decode_chunk",
            _OWN + "/lattices/{output}/{set}",
            {"lattices": "{chunk}.lat"},
            kaldi=True,
        ),
        Rule("rescoring_lm", _OWN + "/rescoring", {"old": "G.fst", "new": "G.carpa"}, kaldi=True),
        Rule(
            "rescore_chunk",
            _OWN + "/rescoring/{output}/{set}",
            {"lattices": "{chunk}.lat"},
            kaldi=True,
        ),
        Rule("tune_weights", _OWN + "/weights", {"weights": "{output}.json"}, kaldi=True),
        Rule("score", _PUBLIC + "/decode/{set}", _SCORE, kaldi=True),
        Rule(
            "wer",
            RESULTS,
            {"text": "wer.txt", "json": "wer.json", "ranking": "ranking.csv"},
            kaldi=True,
            local=True,
        ),
        Rule("export", _PUBLIC + "/export", _EXPORT, local=True),
        Rule("charts", f"{RESULTS}/charts", {name: f"{name}.png" for name in _CHARTS}, local=True),
        Rule("report", RESULTS, {"page": "report.html"}, local=True),
        Rule("upload", RESULTS, {"manifest": "upload.json"}, local=True),
    ]
}
