"""A set's hypotheses and errors, at the tuned weights."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, NamedTuple

from werflow.common.files import read_json, write_json
from werflow.config.recognition import ScoreSettings
from werflow.corpus.text import Reference
from werflow.kaldi.programs import Kaldi
from werflow.scoring.decoded import DecodedSet, Sentences, hypotheses_at, reference_tokens
from werflow.scoring.errors import Counts, count_letters
from werflow.scoring.results import Overlap
from werflow.scoring.summary import alignment_text, summarise
from werflow.scoring.tokens import Tokenizer

FORMAT = 1
UNTUNED: dict[str, Any] = {"lm_weight": None, "penalty": None, "grid": []}


class ScoreLabel(NamedTuple):
    """Which system and set a score is of, and what that set shares with training."""

    experiment: str
    set: str
    role: Literal["dev", "test"]
    overlap: Overlap | None


class ScoreFiles(NamedTuple):
    """The paths of `hyp.txt`, `alignment.txt` and `score.json`."""

    hypotheses: Path
    alignment: Path
    score: Path


def score_set(
    kaldi: Kaldi,
    decoded: DecodedSet,
    options: ScoreSettings,
    tokens: Tokenizer,
    weights: Path,
    label: ScoreLabel,
    out: ScoreFiles,
) -> None:
    """Write the hypotheses at the tuned `weights`, and their errors if there are transcripts."""
    tuned = read_json(weights)
    (sentences,) = hypotheses_at(kaldi, decoded, options, [(tuned["lm_weight"], tuned["penalty"])])
    write_score(sentences, decoded.references, options, tokens, tuned, label, out)


def write_score(
    sentences: Sentences,
    given: Sequence[Reference],
    options: ScoreSettings,
    tokens: Tokenizer,
    tuned: Mapping[str, Any],
    label: ScoreLabel,
    out: ScoreFiles,
) -> None:
    """Write a set's hypotheses, their alignments with the references, and the totals."""
    speakers = {key: speaker for key, speaker, _ in given}
    lines = (" ".join([key, *sentences.get(key, [])]) + "\n" for key in speakers)
    out.hypotheses.write_text("".join(lines), encoding="utf-8")
    references = reference_tokens(given, tokens)
    hypotheses = {key: tokens(words) for key, words in sentences.items()}
    out.alignment.write_text(alignment_text(references, hypotheses), encoding="utf-8")
    result = {
        "format": FORMAT,
        **label._asdict(),
        "overlap": label.overlap and label.overlap.model_dump(),
        "unit": options.unit,
        **{key: tuned[key] for key in ("lm_weight", "penalty")},
        **(summarise(references, hypotheses, speakers) if references else {}),
    }
    if options.characters and references:
        counts = (count_letters(ref, hypotheses.get(key, ())) for key, ref in references.items())
        total = sum(counts, Counts())
        result["characters"] = {"cer": total.rate, "errors": total.errors, **asdict(total)}
    write_json(out.score, result | {"dev_grid": tuned["grid"]})
