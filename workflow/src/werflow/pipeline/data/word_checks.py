"""Checks that an experiment's transcripts, lexicon and language models have the same words."""

from collections import Counter

from werflow.common.errors import WerflowError, counted
from werflow.config.lm import TextLm
from werflow.corpus.case import lower
from werflow.corpus.lexicon import RESERVED_WORDS, is_marker
from werflow.pipeline.data.vocabulary import Words, first_few, lm_name


def check_transcripts(words: Words, name: str) -> None:
    """Check that a labelled set's words can be pronounced."""
    counts, place = words.counts(name), f"{words.corpus.location(name)}"
    if reserved := sorted(RESERVED_WORDS & counts.keys()):
        raise WerflowError(f"{place}: the text holds {first_few(reserved)}. Take that out.")
    words.check_guesses(place, counts, words.guessed_in_set(name))
    oov = words.oov(f"oov in {place}", counts)
    unknown = Counter({w: n for w, n in counts.items() if w in oov and not is_marker(w)})
    if len(oov) == len(counts) or unknown.total() > counts.total() / 2:
        raise WerflowError(
            f"{place}: {unknown.total()} of {counts.total()} words have no pronunciation, such "
            f"as {first_few(unknown)}. Is the lexicon for this language, and the text normalised?"
        )
    if unknown:
        words.survey.problems.warn(
            f"{place}: no pronunciation for {counted(len(unknown), 'word')} "
            f"({unknown.total()} of {counts.total()} spoken), trained as unknown: "
            f"{first_few(dict(unknown.most_common()))}."
        )


def check_vocabulary(words: Words) -> None:
    """Check that the LM's words can be pronounced."""
    source = lm_name(words.config.lm)
    oov = [w for w in words.spellings.values() if w not in words.decodable and not is_marker(w)]
    if not words.decodable:
        raise WerflowError(f"{source}: none of its words has a pronunciation.")
    if oov and words.config.lm:
        words.survey.problems.warn(
            f"{source}: no pronunciation for {counted(len(oov), 'word')}, which cannot be "
            f"recognised: {first_few(oov)}."
        )


def check_coverage(words: Words, name: str) -> None:
    """Warn if the graph lacks many of a decoded set's words."""
    counts, outside = words.counts(name), words.outside(name)
    if outside.total() > counts.total() / 5 and not words.open:
        cure = "" if words.config.needs_whole_words else " `subwords: true` can write them."
        words.survey.problems.warn(
            f"{words.corpus.location(name)}: {outside.total()} of {counts.total()} words cannot "
            f"be recognised, as the lexicon or language model lacks them: {first_few(outside)}."
            + cure
        )


def check_rescoring(words: Words, lm: str | TextLm) -> None:
    """Check that a rescoring LM has the graph's words."""
    known = {lower(word, words.language) for word in words.of_lm(lm)}
    spoken = [word for word in words.decodable if not is_marker(word)]
    lacking = [word for word in spoken if lower(word, words.language) not in known]
    if lacking and not words.open:
        message = (
            f"{lm_name(lm)} lacks {len(lacking)} of {len(spoken)} words, such as {lacking[0]!r}."
        )
        if len(lacking) > len(spoken) / 2:
            raise WerflowError(f"{message} Is it for the same language and spelling?")
        words.survey.problems.warn(f"{message} Rescoring makes them as rare as its rarest.")
