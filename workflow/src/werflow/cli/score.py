"""`werflow score`."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from werflow.cli.options import Tiers
from werflow.common.errors import Problems, WerflowError

if TYPE_CHECKING:
    from werflow.corpus.normalise import Spelling

FORMS = "a dataset, a sheet, a folder, lines of text, subtitles, JSON, trn, STM or CTM."


def _spelling(language: str | None, rules: Path | None, references: list[str]) -> "Spelling | None":
    """How an experiment with this language or config would normalise the references."""
    from pydantic import ValidationError

    from werflow.config.data import language_code
    from werflow.config.normalise import Normalise
    from werflow.config.text import read_yaml
    from werflow.corpus.conventions import LexiconSpelling, corpus_spelling, lexicon_spelling
    from werflow.corpus.lexicon import read_lexicon

    if not (language or rules):
        return None
    try:
        config = read_yaml(rules)[0] if rules else {}
        given = Normalise.model_validate(config.get("normalise") or {})
        code = language_code(language or config.get("language", ""))
    except ValidationError as error:
        fault = error.errors()[0]
        reason = fault["msg"].removeprefix("Value error, ")
        if not fault["loc"]:
            raise WerflowError(f"{rules}: normalise: expected keys and values.") from None
        raise WerflowError(f"{rules}: {fault['loc'][0]}: {reason}") from None
    except ValueError as error:
        raise WerflowError(
            f"{'--language' if language else f'{rules}: language'}: {error}"
        ) from None
    lexicon, shown = Path(str(config.get("lexicon"))).expanduser(), LexiconSpelling()
    if lexicon.is_file():
        shown = lexicon_spelling(read_lexicon(lexicon, code), code)
    elif config.get("lexicon"):
        print(f"Warning: {lexicon} is not here, so its spelling is not followed.", file=sys.stderr)
    spelling = corpus_spelling(code, given, references, shown)
    # Where a word ends in an unspaced script is a convention, which only an experiment sets.
    return spelling if rules else spelling.model_copy(update={"unspaced": False})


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
    ids: Annotated[
        bool | None,
        Option("--ids/--no-ids", help="Whether plain lines start with ids. Default: as they show."),
    ] = None,
    tiers: Tiers = None,
) -> None:
    """Print any systems' error rates with their intervals, and test each against the first."""
    from werflow.config.recognition import ScoreSettings
    from werflow.scoring.bootstrap import interval, paired
    from werflow.scoring.decoded import tokenizer
    from werflow.scoring.errors import Counts
    from werflow.scoring.systems import comparable, score_system
    from werflow.scoring.texts import read_texts

    options = ScoreSettings(unit="character" if cer else "word", fold_case=fold_case)
    if ignore is not None:
        options = options.model_copy(update={"ignore": ignore.split()})
    problems = Problems()
    truth, *outputs = read_texts([reference, *hypotheses], ids, tiers or (), problems)
    spelling = _spelling(language, rules, [entry.text for entry in truth.entries])
    tokens = tokenizer(options, mapping, spelling)
    systems = [score_system(truth, output, tokens, problems) for output in outputs]
    for warning in problems.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    for path, system in zip(hypotheses, systems, strict=True):
        print(sum(system.counts, Counts()).kaldi_line(options.unit), path)
        if len(system.counts) > 1:
            print("  95% interval [{:.2f}, {:.2f}]".format(*interval(system.counts)))
    for path, system in zip(hypotheses[1:], systems[1:], strict=True):
        first, other = comparable(systems[0], system)
        if len(first) > 1:  # resampling one utterance would make any difference look certain
            difference = paired(first, other, alternatives=truth.sclite)
            print(f"\n{difference.describe(str(hypotheses[0]), str(path))}")
