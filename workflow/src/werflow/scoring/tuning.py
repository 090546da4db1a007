"""The LM weight and insertion penalty, from a grid scored on dev."""

from collections.abc import Iterable
from dataclasses import asdict
from functools import cache
from itertools import product
from pathlib import Path

from werflow.common.files import write_json
from werflow.config.recognition import ScoreSettings
from werflow.kaldi.programs import Kaldi
from werflow.scoring.decoded import DecodedSet, hypotheses_at, reference_tokens
from werflow.scoring.errors import Counts, count
from werflow.scoring.tokens import Tokenizer
from werflow.scoring.weights import choose


def tune_weights(
    kaldi: Kaldi, dev: Iterable[DecodedSet], options: ScoreSettings, tokens: Tokenizer, target: Path
) -> None:
    """Write the LM weight and penalty that do best on dev."""
    grid = list(product(options.lm_weights, options.penalties))
    table = dict.fromkeys(grid, Counts())

    @cache  # most utterances come out the same at most points
    def errors(reference: tuple[str, ...], hypothesis: tuple[str, ...]) -> Counts:
        return count(reference, tokens(hypothesis))

    for decoded in dev:
        references = reference_tokens(decoded.references, tokens)
        for point, sentences in zip(
            grid, hypotheses_at(kaldi, decoded, options, grid), strict=True
        ):
            counts = (
                errors(tuple(ref), tuple(sentences.get(key, ()))) for key, ref in references.items()
            )
            table[point] = sum(counts, table[point])
    weight, penalty = choose(table)
    rows = [
        {"lm_weight": point[0], "penalty": point[1], "wer": counts.rate, **asdict(counts)}
        for point, counts in table.items()
    ]
    write_json(target, {"lm_weight": weight, "penalty": penalty, "grid": rows})
