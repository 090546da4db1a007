"""How an experiment's text is normalised, and the check of what that does to its words."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress

import icu

from werflow.common.errors import Message, WerflowError
from werflow.config.experiment import Experiment
from werflow.corpus import (
    case,
    conventions,
    english,
    languages,
    letters,
    lexicon,
    normalise,
    numbers,
    unspaced,
)
from werflow.corpus.conventions import LexiconSpelling, corpus_spelling, lexicon_spelling
from werflow.corpus.normalise import Spelling
from werflow.corpus.selection import Selection
from werflow.engine.digests import digest_lines
from werflow.lang import review
from werflow.pipeline.data.survey import Survey
from werflow_runtime import sounds

_CODE = (
    case,
    conventions,
    english,
    languages,
    letters,
    lexicon,
    normalise,
    numbers,
    unspaced,
    review,
    sounds,
)


def code_digest(survey: Survey) -> str:
    """A digest of the code that reads lexicons and normalises text, for caching what it gives."""
    files = (survey.facts.digest(str(module.__file__)) for module in _CODE)
    return survey.once("text code", lambda: digest_lines([icu.ICU_VERSION, *files]))


def _lexicon_spelling(config: Experiment, survey: Survey) -> LexiconSpelling:
    path, language = config.lexicon, config.language
    with suppress(WerflowError):  # the check of the words reports a faulty lexicon
        if path and language:
            return LexiconSpelling(
                *survey.facts.get(
                    survey.file(path).location,
                    f"spelling {language} {code_digest(survey)}",
                    lambda: lexicon_spelling(survey.lexicon(path, language), language),
                )
            )
    return LexiconSpelling()


def experiment_spelling(
    config: Experiment, survey: Survey, training: Iterable[Selection]
) -> Spelling | None:
    """How an experiment normalises its text. None without `language`."""
    if not config.language:
        return None
    transcripts: list[str] = []
    with suppress(WerflowError):  # the check of that set reports it
        transcripts = [u.text for source in training for u in survey.dataset(source) if u.text]
    shown = _lexicon_spelling(config, survey)
    spelling = corpus_spelling(config.language, config.normalise, transcripts, shown)
    return spelling.model_copy(update={"sounds": config.sounds})


def _commonest(counts: Mapping[str, int]) -> str:
    return ", ".join(repr(word) for word, _ in Counter(counts).most_common(5))


def _dropped(marks: Mapping[str, Mapping[str, int]]) -> Message:
    totals = Counter({mark: sum(words.values()) for mark, words in marks.items()})
    listed = (
        f"{mark} from {count} (such as {Counter(marks[mark]).most_common(1)[0][0]})"
        for mark, count in totals.most_common()
    )
    return (
        f"normalising drops marks from inside or beside the transcripts' words: {', '.join(listed)}"
        '. If some are letters of the language, name them: `normalise: {keep: "..."}`.'
    )


def _unsaid(words: Mapping[str, int], spelling: Spelling) -> Message:
    language = spelling.language or ""
    lacking = "" if normalise.numbers_of(language) else f"numbers in {language!r}"
    return (
        f"{sum(words.values())} numbers and signs in the transcripts stay as they are written, "
        f"since there are no rules for {lacking or 'them'}: {_commonest(words)}. normalised.csv "
        "lists them. Spell them out, in the text or under `normalise.replace`."
    )


def _lexicon_notes(config: Experiment, spelling: Spelling, shown: LexiconSpelling) -> list[Message]:
    notes = []
    if added := spelling.keep.removeprefix(config.normalise.keep):
        notes.append(
            f"{config.lexicon}: many of its words have {' '.join(added)}, so the text keeps them "
            f'as letters. `normalise: {{keep: "{spelling.keep}"}}` says the same.'
        )
    if shown.case_pairs and config.normalise.case != "keep":
        pairs = ", ".join(" and ".join(forms) for forms in shown.case_pairs[:3])
        outcome = (
            "So the text keeps its case. `normalise: {case: keep}` says the same."
            if spelling.case == "keep"
            else "They become one word, unless you set `normalise: {case: keep}`."
        )
        notes.append(f"{config.lexicon}: it tells words apart by their case: {pairs}. {outcome}")
    return notes


def check_spelling(
    config: Experiment, survey: Survey, spelling: Spelling, written: Sequence[str]
) -> None:
    """Warn of what normalising drops from the text, cannot say, or takes from the lexicon."""
    source = digest_lines([code_digest(survey), repr(spelling), *written])
    dropped, unsaid = survey.facts.derived(
        f"losses of {config.datasets} {config.use}",
        source,
        "losses",
        lambda: review.losses(written, spelling.normaliser()),
    )
    notes = _lexicon_notes(config, spelling, _lexicon_spelling(config, survey))
    notes += [_dropped(dropped)] if dropped else []
    notes += [_unsaid(unsaid, spelling)] if unsaid and spelling.numbers else []
    for note in notes:
        survey.problems.warn(note)
