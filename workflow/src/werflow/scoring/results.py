"""Every system's score on every set that has transcripts, with its provenance and a ranking."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from pydantic import JsonValue

from werflow.common import tensors
from werflow.common.files import read_json, write_json
from werflow.config.base import Section
from werflow.scoring.errors import Counts
from werflow.scoring.ranking import Result, ranking_csv

FORMAT = 1


class ExperimentProvenance(Section):
    """What one experiment was made from."""

    config: dict[str, JsonValue]
    """As JSON values, with secrets taken out."""
    data: dict[str, str]
    """A digest of each set."""
    minutes: dict[str, float]
    """The length of each set."""
    g2p: bool
    """Whether G2P pronounced the words that the lexicon lacks."""
    files: dict[str, str]
    """A digest of each other file, by its config key."""


class Overlap(Section):
    """What a dev or test set shares with what was learnt from."""

    sentences: int
    """Its utterances whose text is also in the training transcripts."""
    speakers: int | None
    """Its speakers who are also trained on. None if it names no speakers."""
    left_out_of_lm: int
    """Its utterances whose text was in the LM's text, and was left out of the LM."""
    oov: int | None = None
    """Its running words that the vocabulary lacks. None with a given graph."""


class Provenance(Section):
    """What results were made from. `git` and `hardware` are found when they are written."""

    git: JsonValue = None
    hardware: JsonValue = None
    versions: dict[str, str | None]
    repositories: JsonValue
    experiments: dict[str, ExperimentProvenance]


class ResultFiles(NamedTuple):
    """The paths of `wer.txt`, `wer.json` and `ranking.csv`."""

    text: Path
    json: Path
    ranking: Path


def _line(counts: Result, unit: str) -> str:
    keys = ("words", "insertions", "deletions", "substitutions")
    return Counts(*(counts[key] for key in keys)).kaldi_line(unit)


def _lines(result: Result) -> Iterator[str]:
    """A result's line, and for words that are spelled by letters its CER and OOV rate."""
    lines, words = [_line(result, result["unit"])], result["words"]
    if characters := result.get("characters"):
        lines.append(_line(characters, "character"))
        if (oov := (result["overlap"] or {}).get("oov")) is not None:
            lines.append(f"%OOV {100 * oov / max(words, 1):.2f} [ {oov} / {words} ]")
    return (f"{line} {result['experiment']}/{result['set']}\n" for line in lines)


def _results(scores: Iterable[Path], models: Mapping[str, Path]) -> Iterator[Result]:
    chosen = {name: tensors.load(path, ())[1]["chosen"] for name, path in models.items()}
    for path in scores:
        result = {k: v for k, v in read_json(path).items() if k not in ("format", "dev_grid")}
        if "wer" in result:
            epochs = [choice["epoch"] for choice in chosen.get(result["experiment"], [])]
            yield result | {"epochs": epochs}


def write_results(
    scores: Iterable[Path], models: Mapping[str, Path], provenance: Provenance, out: ResultFiles
) -> str:
    """Write the summaries of these `score.json` files and models, and return the `%WER` lines."""
    results = list(_results(scores, models))
    text = "".join(line for result in results for line in _lines(result))
    out.text.write_text(text, encoding="utf-8")
    summary = {"format": FORMAT, "results": results, "provenance": provenance.model_dump()}
    write_json(out.json, summary)
    configs = {name: origin.config for name, origin in provenance.experiments.items()}
    out.ranking.write_text(ranking_csv(results, configs), encoding="utf-8", newline="")
    return text.rstrip()
