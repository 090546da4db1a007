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
from werflow.scoring.errors import Counts, count, count_letters
from werflow.scoring.tokens import Tokenizer
from werflow.scoring.weights import choose


def _judged(words: Counts, letters: Counts) -> Counts:
    """Word errors, and as many more as the CER would be of the words.

    Where most words are wrong, the WER alone favours few and long words, which spell badly.
    """
    return words + Counts(substitutions=round(letters.rate / 100 * words.words))


def tune_weights(
    kaldi: Kaldi, dev: Iterable[DecodedSet], options: ScoreSettings, tokens: Tokenizer, target: Path
) -> None:
    """Write the LM weight and penalty that do best on dev."""
    grid = list(product(options.lm_weights, options.penalties))
    table, letters = dict.fromkeys(grid, Counts()), dict.fromkeys(grid, Counts())

    @cache  # most utterances come out the same at most points
    def errors(reference: tuple[str, ...], hypothesis: tuple[str, ...]) -> tuple[Counts, Counts]:
        pair = reference, tokens(hypothesis)
        return count(*pair), count_letters(*pair) if options.characters else Counts()

    for decoded in dev:
        references = reference_tokens(decoded.references, tokens)
        for point, sentences in zip(
            grid, hypotheses_at(kaldi, decoded, options, grid), strict=True
        ):
            for key, reference in references.items():
                in_words, in_letters = errors(tuple(reference), tuple(sentences.get(key, ())))
                table[point] += in_words
                letters[point] += in_letters
    weight, penalty = choose({point: _judged(table[point], letters[point]) for point in grid})
    rows = [
        {"lm_weight": point[0], "penalty": point[1], "wer": counts.rate, **asdict(counts)}
        for point, counts in table.items()
    ]
    write_json(target, {"lm_weight": weight, "penalty": penalty, "grid": rows})
