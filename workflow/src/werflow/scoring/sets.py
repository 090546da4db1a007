"""A set's lattices scored against its transcripts: over a grid on dev, then at one point."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict
from functools import cache
from itertools import product
from pathlib import Path
from typing import Literal, NamedTuple

from werflow.config.recognition import Score
from werflow.decoding.paths import Weights, chosen_paths
from werflow.files import read_json, write_json
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.errors import Counts, count
from werflow.scoring.summary import alignment_text, summarise
from werflow.scoring.tokens import Tokenizer, read_map
from werflow.scoring.weights import choose

FORMAT = 1

Sentences = dict[str, list[str]]


class Reference(NamedTuple):
    id: str
    speaker: str
    text: str | None


class DecodedSet(NamedTuple):
    lattices: Sequence[Sequence[Path]]
    """Each system's, by chunk. Several systems are combined."""
    words: Path
    references: Sequence[Reference]


class ScoreLabel(NamedTuple):
    experiment: str
    set: str
    role: Literal["dev", "test"]


class ScoreFiles(NamedTuple):
    hypotheses: Path
    alignment: Path
    score: Path


def _tokenizer(options: Score, mapping: Path | None) -> Tokenizer:
    mapped = read_map(mapping) if mapping else {}
    return Tokenizer(options.ignore, mapped, options.unit == "character", options.fold_case)


def _references(decoded: DecodedSet, tokens: Tokenizer) -> Sentences:
    return {key: tokens(text.split()) for key, _, text in decoded.references if text is not None}


def _hypotheses(
    kaldi: Kaldi, decoded: DecodedSet, options: Score, grid: Sequence[Weights]
) -> list[Sentences]:
    words, ignored = read_symbols(decoded.words), set(options.ignore)
    return [
        {key: [words[n] for n in ids if words[n] not in ignored] for key, ids in paths.items()}
        for paths in chosen_paths(kaldi, decoded.lattices, grid, options.mbr)
    ]


def tune_weights(
    kaldi: Kaldi, dev: Iterable[DecodedSet], options: Score, mapping: Path | None, target: Path
) -> None:
    """Write the LM weight and penalty that do best on dev. `mapping` is `options.map`'s file."""
    axes = (sorted(set(map(float, axis))) for axis in (options.lm_weights, options.penalties))
    grid: list[Weights] = [(weight, penalty) for weight, penalty in product(*axes)]
    table, tokens = dict.fromkeys(grid, Counts()), _tokenizer(options, mapping)

    @cache  # most utterances come out the same at most points
    def errors(reference: tuple[str, ...], hypothesis: tuple[str, ...]) -> Counts:
        return count(reference, tokens(hypothesis))

    for decoded in dev:
        references = _references(decoded, tokens)
        for point, said in zip(grid, _hypotheses(kaldi, decoded, options, grid), strict=True):
            each = (errors(tuple(ref), tuple(said.get(key, ()))) for key, ref in references.items())
            table[point] = sum(each, table[point])
    weight, penalty = choose(table)
    rows = [
        {"lm_weight": point[0], "penalty": point[1], "wer": counts.rate, **asdict(counts)}
        for point, counts in table.items()
    ]
    write_json(target, {"lm_weight": weight, "penalty": penalty, "grid": rows})


def score_set(
    kaldi: Kaldi,
    decoded: DecodedSet,
    options: Score,
    mapping: Path | None,
    weights: Path,
    label: ScoreLabel,
    out: ScoreFiles,
) -> None:
    """Write the hypotheses at the tuned `weights`, and their errors if there are transcripts."""
    tuned, tokens = read_json(weights), _tokenizer(options, mapping)
    (said,) = _hypotheses(kaldi, decoded, options, [(tuned["lm_weight"], tuned["penalty"])])
    speakers = {key: speaker for key, speaker, _ in decoded.references}
    lines = (" ".join([key, *said.get(key, [])]) + "\n" for key in speakers)
    out.hypotheses.write_text("".join(lines), encoding="utf-8")
    references = _references(decoded, tokens)
    hypotheses = {key: tokens(words) for key, words in said.items()}
    out.alignment.write_text(alignment_text(references, hypotheses), encoding="utf-8")
    result = {
        "format": FORMAT,
        **label._asdict(),
        "unit": options.unit,
        **{key: tuned[key] for key in ("lm_weight", "penalty")},
        **(summarise(references, hypotheses, speakers) if references else {}),
    }
    write_json(out.score, result | {"dev_grid": tuned["grid"]})
