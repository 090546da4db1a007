"""Word and phone times for recordings of any length, given their transcripts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, count
from typing import NamedTuple, TypeVar

from werflow.alignment import anchors
from werflow.alignment.gmm import GmmModel
from werflow.alignment.results import Alignment, Placement, as_written, read_alignments
from werflow.alignment.speller import Speller
from werflow.common.errors import WerflowError
from werflow.common.screen import Countdown
from werflow.corpus.audio import measure_recordings
from werflow.corpus.normalise import Token
from werflow.hmm.alignment import UNKNOWN
from werflow.kaldi.programs import Kaldi
from werflow.lang.pronunciations import SpokenWord
from werflow.lang.words import Pronunciation, Transcripts
from werflow_runtime.audio import MIN_SECONDS
from werflow_runtime.extractors import FRAME_SHIFT
from werflow_runtime.segmenter import segment as find_segments
from werflow_runtime.segments import Segment, Word
from werflow_runtime.settings import Segmentation
from werflow_runtime.speakers import speaker_groups

SEGMENTER = Segmentation()
BATCH = 600.0  # seconds of audio that one thread works on at a time
SLACK = 2000  # words by which a long transcript may run ahead of its speech, or behind it
LONGEST_FORCED = 120.0  # seconds without an anchor

NO_TEXT = "there is no transcript, or no word in it"
UNWRITTEN = "the transcript lacks this speech"
UNSPOKEN = "this text is not found in the audio"

Item = TypeVar("Item")
Made = TypeVar("Made")


class _Passage(NamedTuple):
    """What is aligned in one go: a short utterance, or a part of a long one."""

    utterance: Segment
    segment: Placement
    tokens: Sequence[Token]
    group: str
    """Whose mean and transform it takes."""
    problem: str = ""

    @property
    def seconds(self) -> float:
        return self.segment.end - self.segment.start

    def source(self, key: str) -> Segment:
        span = self.segment.start, self.segment.end
        return replace(self.utterance, id=key, speaker=self.group, span=span)


def _spoken(tokens: Sequence[Token]) -> list[str]:
    return [word for token in tokens for word in token.words]


def _batches(items: Sequence[Item], seconds: Callable[[Item], float]) -> list[list[Item]]:
    batches: dict[int, list[Item]] = {}
    for item, before in zip(items, accumulate(map(seconds, items), initial=0.0), strict=False):
        batches.setdefault(int(before // BATCH), []).append(item)
    return list(batches.values())


def _timed(word: SpokenWord, offset: float) -> Word:
    first, last = word.frames
    return Word(word.text, offset + first * FRAME_SHIFT, offset + last * FRAME_SHIFT)


def _length(part: Segment) -> float:
    return part.seconds


@dataclass(frozen=True)
class Aligner:
    kaldi: Kaldi
    gmm: GmmModel
    speller: Speller

    def _each(
        self, name: str, work: Callable[[Kaldi, Item], Made], batches: Sequence[Item]
    ) -> list[Made]:
        """Side by side, each in a scratch folder of its own."""
        threads = max(self.kaldi.threads // max(len(batches), 1), 1)
        countdown, done = Countdown(name), count(1)

        def run(batch: Item) -> Made:
            with replace(self.kaldi, threads=threads).apart() as kaldi:
                made = work(kaldi, batch)
            if (finished := next(done)) < len(batches):
                countdown(finished, len(batches))
            return made

        return self.kaldi.map(run, batches)

    def _heard(
        self, speech: Sequence[Segment], words: Sequence[str], known: dict[str, list[Pronunciation]]
    ) -> list[Word]:
        """Each batch expects only the text around its share, so that its graph stays small."""
        batches = _batches(speech, _length)
        ends = list(accumulate((sum(map(_length, batch)) for batch in batches), initial=0.0))

        def listen(kaldi: Kaldi, number: int) -> list[Word]:
            first, last = (round(len(words) * end / ends[-1]) for end in ends[number : number + 2])
            own = {f"{n:09d}": piece for n, piece in enumerate(batches[number])}
            sources = [replace(part, id=key) for key, part in own.items()]
            expected = words[max(first - SLACK, 0) : last + SLACK]
            return [
                _timed(word, own[key].start)
                for key, said in self.gmm.listen(kaldi, sources, expected, known).items()
                for word in said
            ]

        heard = self._each("Finding the text", listen, range(len(batches)))
        return [word for some in heard for word in some]

    def _cut(self, whole: _Passage) -> Iterator[_Passage]:
        utterance, segment, tokens = whole[:3]
        span, known = (segment.start, segment.end), self.speller.pronounce(_spoken(tokens))
        words = [word if word in known else UNKNOWN for word in _spoken(tokens)]
        parts = find_segments(utterance, SEGMENTER, self.gmm.open_audio)
        speech = [part for part in parts if not part.silent]
        # A token that is not spoken, such as a dash, goes with the words before it.
        starts = accumulate((len(token.words) for token in tokens), initial=0)
        token_at = {word: number for number, word in enumerate(starts)} | {0: 0}
        found = anchors.passages(words, set(token_at), self._heard(speech, words, known), span)
        for number, (own, start, end) in enumerate(found, 1):
            name = f"{segment.id}-{number:05}"
            speaker = name if segment.speaker == segment.id else segment.speaker
            place = segment._replace(id=name, speaker=speaker, start=start, end=end)
            if not own or not MIN_SECONDS < end - start <= LONGEST_FORCED:
                problem, group = UNSPOKEN if own else UNWRITTEN, ""
            else:
                middle = (start + end) / 2
                nearest = min(
                    speech, key=lambda p: abs(p.start + _length(p) / 2 - middle) - _length(p) / 2
                )
                problem, group = "", nearest.speaker
            said = tokens[token_at[own.start] : token_at[own.stop]]
            yield _Passage(utterance, place, said, group, problem)

    def _passages(self, utterances: Sequence[Segment]) -> Iterator[_Passage]:
        faults = {utterance.id: str(error) for utterance, error in measure_recordings(utterances)}
        groups = speaker_groups(utterances)

        def survey(utterance: Segment) -> _Passage:
            tokens = self.speller.tokens(utterance.text or "")
            problem = faults.get(utterance.id, "" if _spoken(tokens) else NO_TEXT)
            extent = utterance.start, utterance.end, utterance.recording_seconds
            recording = utterance.recording or utterance.id
            segment = Placement(utterance.id, utterance.speaker, recording, *extent)
            return _Passage(utterance, segment, tokens, groups[utterance.id], problem)

        def cut(kaldi: Kaldi, whole: _Passage) -> list[_Passage]:
            try:
                return list(replace(self, kaldi=kaldi)._cut(whole))
            except WerflowError as error:
                return [whole._replace(problem=str(error))]

        wholes = list(map(survey, utterances))
        long = [whole for whole in wholes if SEGMENTER.cuts(whole.seconds) and not whole.problem]
        parts = {own[0].utterance.id: own for own in self._each("Long recordings", cut, long)}
        for whole in wholes:
            yield from parts.get(whole.utterance.id, [whole])

    def _force(
        self, kaldi: Kaldi, batch: Sequence[_Passage], known: dict[str, list[Pronunciation]]
    ) -> list[Alignment]:
        own = {f"{number:09d}": passage for number, passage in enumerate(batch)}
        words = {key: _spoken(passage.tokens) for key, passage in own.items()}
        lexicon = {word: known[word] for said in words.values() for word in said if word in known}
        text = {key: " ".join(said) for key, said in words.items()}
        sources = [passage.source(key) for key, passage in own.items()]
        chunk = self.gmm.force(kaldi, sources, Transcripts(text=text, lexicon=lexicon))
        segments = {key: passage.segment for key, passage in own.items()}
        made = read_alignments(kaldi, self.gmm.phones, self.gmm.model, chunk, segments)
        return [
            replace(as_written(each, p.tokens), oov=[w for w in said if not self.speller.listed(w)])
            for each, p, said in zip(made, batch, words.values(), strict=True)
        ]

    def align(self, utterances: Sequence[Segment]) -> dict[str, list[Alignment]]:
        """By utterance: one for a short one, and one for each passage of a long one, in order.

        What cannot be aligned has its `problem`, and does not stop the rest.
        """
        passages, groups = list(self._passages(utterances)), dict[str, list[_Passage]]()
        for passage in (each for each in passages if not each.problem):
            groups.setdefault(passage.group, []).append(passage)
        known = self.speller.pronounce(word for p in passages for word in _spoken(p.tokens))
        batches = [
            [passage for group in some for passage in group]
            for some in _batches(list(groups.values()), lambda own: sum(p.seconds for p in own))
        ]
        made = self._each("Aligning", lambda kaldi, own: self._force(kaldi, own, known), batches)
        aligned = {each.segment: each for some in made for each in some}
        found: dict[str, list[Alignment]] = {utterance.id: [] for utterance in utterances}
        for utterance, segment, tokens, _, problem in passages:
            failed = as_written(Alignment(segment, "", problem=problem), tokens)
            found[utterance.id].append(aligned.get(segment, failed))
        return found
