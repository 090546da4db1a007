"""Whether a forced alignment's words are said where it puts them.

Forced alignment gives times to any text, so each frame is held against a garbage model, which fits
all frames alike. An alignment that is not `suspect` stands. One that is suspect is made again, with
garbage allowed between its words, and then only the runs of words that beat garbage keep times.

Evidence is the log-likelihood of words less that of garbage, in nats, summed over frames.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from werflow.alignment.quality import STRIDE, FrameScores
from werflow.alignment.results import UNSPOKEN, UNWRITTEN, Alignment
from werflow.kaldi.ark import Matrix
from werflow_runtime.segments import Span

GARBAGE = 7.0  # its misfit. That of right words is about 2 to 5, and of wrong ones 8 to 12.
WORST_FRAME = 30.0  # no misfit counts as more, so that a click cannot outweigh a word
SUSPECT = -310.0  # the evidence of a stretch that makes an alignment suspect
# A frame of a pause sounds like speech if its speech odds are above both of these.
SPEECH_ODDS = 3.0
SHARE_OF_WORDS_ODDS = 0.6  # of the words' median, since a model may not know this room's silence
UNWRITTEN_SECONDS = 0.45  # of such frames in one pause
OOV_FRAME = -2.0  # the evidence of spoken noise, so that a text of OOVs alone is suspect
# With garbage allowed, a wrong word is free to take the few frames that suit it best.
PHONE_COST = 10.0
OOV_COST = 20.0
LONGEST_OOV = 1.2  # seconds
REFUTED = -70.0  # the evidence of words that lose their times
PROVEN = 250.0  # the evidence that a run of words needs to keep them: that of two or three
PROVEN_WHOLE = 80.0  # if it is the whole transcript, which cannot have been picked from it


def frame_evidence(scores: FrameScores) -> Matrix:
    """The evidence of each scored frame, which stands for those around it too."""
    return np.asarray(STRIDE * (GARBAGE - np.minimum(scores.misfits, WORST_FRAME)), np.float32)


def weakest(evidence: Matrix | Sequence[float]) -> tuple[float, int, int]:
    """The lowest sum of consecutive values, with the start and the stop of their range.

    >>> weakest([5, -3, 1, -4, 6])
    (-6.0, 1, 4)
    """
    sums = np.cumsum([0, *evidence], dtype=float)
    stop = int((sums - np.maximum.accumulate(sums)).argmin())
    start = int(sums[: stop + 1].argmax())
    return float(sums[stop] - sums[start]), start, stop


class Verifier:
    """Judges one alignment that has times. `spoken_noise` is the phone that OOVs are given."""

    def __init__(self, alignment: Alignment, spoken_noise: str) -> None:
        assert alignment.scores
        self.alignment, self.spoken_noise = alignment, spoken_noise
        self.scores: FrameScores = alignment.scores
        segment, words = alignment.segment, alignment.words
        ends, starts = [word.end for word in words], [word.start for word in words]
        self.pauses = list(zip([segment.start, *ends], [*starts, segment.end], strict=True))
        """The span before each word, and after the last."""

    def _frames(self, span: Span) -> slice:
        offset = self.alignment.segment.start
        return self.scores.between(span[0] - offset, span[1] - offset)

    def _unwritten(self) -> list[int]:
        """The numbers of the pauses that hold speech."""
        odds = self.scores.speech_odds
        in_words = np.concatenate(
            [odds[self._frames((w.start, w.end))] for w in self.alignment.words]
        )
        is_speech = odds > max(SPEECH_ODDS, SHARE_OF_WORDS_ODDS * float(np.median(in_words)))
        seconds = (self.scores.step * is_speech[self._frames(span)].sum() for span in self.pauses)
        return [number for number, speech in enumerate(seconds) if speech >= UNWRITTEN_SECONDS]

    def suspect(self) -> bool:
        evidence = frame_evidence(self.scores)
        for phone in (phone for phone in self.alignment.phones if phone.text == self.spoken_noise):
            evidence[self._frames((phone.start, phone.end))] = STRIDE * OOV_FRAME
        return self.alignment.doubted or weakest(evidence)[0] < SUSPECT or bool(self._unwritten())

    def _word_evidence(self) -> list[float]:
        frames, words = frame_evidence(self.scores), self.alignment.words
        evidence, starts = [0.0] * len(words), [word.start for word in words]
        for phone in self.alignment.phones:
            word = int(np.searchsorted(starts, phone.start, "right")) - 1
            if phone.text == self.spoken_noise:
                too_long = phone.end - phone.start > LONGEST_OOV
                evidence[word] += 2 * REFUTED if too_long else -OOV_COST
            else:
                evidence[word] += frames[self._frames((phone.start, phone.end))].sum() - PHONE_COST
        return evidence

    def _proven_runs(self) -> Iterator[range]:
        """The runs of words that keep their times, in order."""
        evidence = self._word_evidence()

        def needed(run: range) -> float:
            return (
                PROVEN_WHOLE if len(run) == len(evidence) and not self.alignment.doubted else PROVEN
            )

        def within(run: range) -> Iterator[range]:
            lowest, start, stop = weakest(evidence[run.start : run.stop])
            if lowest < REFUTED:
                yield from within(run[:start])
                yield from within(run[stop:])
            elif sum(evidence[run.start : run.stop]) >= needed(run):
                yield run

        for start, stop in pairwise([0, *self._unwritten(), len(evidence)]):
            yield from within(range(start, stop))

    def _part(self, words: range, span: Span, problem: str = "") -> Alignment:
        whole = self.alignment
        # A token that is not spoken, such as a dash, goes with the word before it.
        spoken = [number for number, token in enumerate(whole.tokens) if token.words]
        first_tokens = [0, *spoken[1:], len(whole.tokens)]
        tokens = whole.tokens[first_tokens[words.start] : first_tokens[words.stop]]
        part = Alignment(replace(whole.segment, span=span), tokens, problem)
        if problem:
            return part
        return replace(
            part,
            words=whole.words[words.start : words.stop],
            phones=[phone for phone in whole.phones if span[0] <= phone.start < span[1]],
            scores=self.scores[self._frames(span)],
        )

    def parts(self) -> Iterator[Alignment]:
        """The proven runs of words, and between them what is unspoken or unwritten."""
        unwritten, count = self._unwritten(), len(self.alignment.words)
        word, time = 0, self.pauses[0][0]
        for run in self._proven_runs():
            start = time
            if run.start > word or run.start in unwritten:
                start, skipped = self.pauses[run.start][1], range(word, run.start)
                yield self._part(skipped, (time, start), UNSPOKEN if skipped else UNWRITTEN)
            ends_it = run.stop == count and count not in unwritten
            word, time = run.stop, self.pauses[run.stop][1 if ends_it else 0]
            yield self._part(run, (start, time))
        if word < count or count in unwritten:
            rest = range(word, count)
            yield self._part(rest, (time, self.pauses[-1][1]), UNSPOKEN if rest else UNWRITTEN)
