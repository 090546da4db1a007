"""`werflow score`."""

import sys
from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from werflow.common.errors import Problems, WerflowError

if TYPE_CHECKING:
    from werflow.corpus.normalise import Spelling

FORMS = "Kaldi's text, a sheet, a .trn or .ctm file, or a folder."


def _read(paths: list[Path]) -> list[dict[str, str]]:
    from werflow.scoring.texts import read_texts

    problems, texts = Problems(), []
    for path in paths:
        with problems.collect():
            texts.append(read_texts(path.expanduser(), problems))
    problems.raise_errors()
    return texts


def _spelling(language: str | None, rules: Path | None) -> "Spelling | None":
    from pydantic import ValidationError

    from werflow.config.text import read_yaml
    from werflow.corpus.normalise import Spelling

    try:
        config = read_yaml(rules)[0] if rules else {}
        given = {**(config.get("normalise") or {}), "language": language or config.get("language")}
        return Spelling.model_validate(given) if language or rules else None
    except ValidationError as error:
        fault = error.errors()[0]
        place = f"{rules}: {fault['loc'][0]}" if rules else "--language"
        raise WerflowError(f"{place}: {fault['msg'].removeprefix('Value error, ')}") from None
    except TypeError:
        raise WerflowError(f"{rules}: normalise: expected keys and values.") from None


def _check_ids(path: Path, theirs: Collection[str], wanted: Collection[str]) -> None:
    missing = [key for key in wanted if key not in theirs]
    extra = [key for key in theirs if key not in wanted]
    if extra and len(missing) == len(wanted):
        raise WerflowError(
            f"{path}: none of its ids, such as {extra[0]!r}, is among the reference's, such as "
            f"{missing[0]!r}. Start each line with its utterance's id."
        )
    for keys, what in (
        (missing, f"of {len(wanted)} utterances are missing, and count as deleted"),
        (extra, "utterances are not in the reference, and are not scored"),
    ):
        if keys:
            named = ", ".join(keys[:5]) + (", ..." if keys[5:] else ".")
            print(f"Warning: {path}: {len(keys)} {what}: {named}", file=sys.stderr)


def score(
    reference: Annotated[Path, Argument(metavar="REF", help=f"What was said: {FORMS}")],
    hypotheses: Annotated[list[Path], Argument(metavar="HYP...", help="Each system's output.")],
    language: Annotated[
        str | None, Option(metavar="CODE", help="Normalise all texts, as `language:` does.")
    ] = None,
    rules: Annotated[
        Path | None, Option(metavar="CONFIG", help="Take language and normalise from this config.")
    ] = None,
    cer: Annotated[bool, Option("--cer", help="Count characters, without the spaces.")] = False,
    fold_case: Annotated[bool, Option("--fold-case", help="Ignore letter case.")] = False,
    ignore: Annotated[
        str | None, Option(metavar="WORDS", help="Words to drop. Default: tags such as <unk>.")
    ] = None,
    mapping: Annotated[
        Path | None, Option("--map", metavar="FILE", help="Lines of FROM TO, as in score.map.")
    ] = None,
) -> None:
    """Print any systems' error rates with their intervals, and test each against the first."""
    from werflow.config.recognition import Score
    from werflow.scoring.bootstrap import interval, paired
    from werflow.scoring.decoded import tokenizer
    from werflow.scoring.errors import Counts, count

    options = Score(unit="character" if cer else "word", fold_case=fold_case)
    if ignore is not None:
        options = options.model_copy(update={"ignore": ignore.split()})
    tokens = tokenizer(options, mapping, _spelling(language, rules))
    said, *heard = (
        {key: tokens(text.split()) for key, text in texts.items()}
        for texts in _read([reference, *hypotheses])
    )
    if not any(said.values()):
        raise WerflowError(f"{reference}: no words here. Give an id and a transcript on each line.")
    for path, own in zip(hypotheses, heard, strict=True):
        _check_ids(path, own, said)
    counts = [[count(words, own.get(key, [])) for key, words in said.items()] for own in heard]
    for path, own_counts in zip(hypotheses, counts, strict=True):
        print(sum(own_counts, Counts()).kaldi_line(options.unit), path)
        if len(said) > 1:
            print("  95% interval [{:.2f}, {:.2f}]".format(*interval(own_counts)))
    if len(said) > 1:  # resampling one utterance would make any difference look certain
        for path, own_counts in zip(hypotheses[1:], counts[1:], strict=True):
            print(f"\n{paired(counts[0], own_counts).describe(str(hypotheses[0]), str(path))}")
