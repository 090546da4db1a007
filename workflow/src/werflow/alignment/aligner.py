"""Word and phone times for recordings of any length, given their transcripts."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, count
from typing import TypeVar

from werflow.alignment import anchors
from werflow.alignment.gmm import GmmModel
from werflow.alignment.results import (
    NO_PATH,
    NO_TEXT,
    UNSPOKEN,
    UNWRITTEN,
    AlignedChunk,
    Alignment,
    read_alignments,
)
from werflow.alignment.speller import Speller
from werflow.alignment.verification import Verifier
from werflow.common.errors import WerflowError
from werflow.common.screen import Countdown
from werflow.corpus.audio import measure_recordings
from werflow.hmm.alignment import UNKNOWN
from werflow.kaldi.programs import Kaldi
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
LONGEST_DOUBTED = 30.0  # the same, in a recording that mostly says something else
FASTEST = 8.0  # words a second, beyond which a short clip's text is not worth searching for
TRUSTED = 0.5  # the share of a long recording's recognised words that its transcript should have

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
Pronunciations = dict[str, list[Pronunciation]]


def _batches(items: Sequence[Item], seconds: Callable[[Item], float]) -> list[list[Item]]:
    """Consecutive items, about `BATCH` seconds at a time."""
    batches: dict[int, list[Item]] = {}
    for item, before in zip(items, accumulate(map(seconds, items), initial=0.0), strict=False):
        batches.setdefault(int(before // BATCH), []).append(item)
    return list(batches.values())


def _keyed(items: Sequence[Item]) -> dict[str, Item]:
    """The items under keys that Kaldi takes as sorted."""
    return {f"{number:09d}": item for number, item in enumerate(items)}


def _is_crowded(whole: Alignment, parts: Sequence[Alignment]) -> bool:
    """Whether text that nobody says may have crowded out words that are said.

    Forced alignment must place every word, whereas cutting at anchors can pass over some.
    """
    is_plausible = len(whole.spoken) <= FASTEST * whole.segment.seconds
    return is_plausible and any(part.problem in (UNSPOKEN, NO_PATH) for part in parts)


def _named(utterance: Segment, parts: Sequence[Alignment]) -> Iterator[Alignment]:
    """An utterance's parts under their final ids, and with its speaker for their CMVN key."""
    if len(parts) == 1 and parts[0].segment.seconds == utterance.seconds:
        yield replace(parts[0], segment=utterance)
        return
    for number, part in enumerate(parts, 1):
        name, span = f"{utterance.id}-{number:05}", (part.segment.start, part.segment.end)
        speaker = name if utterance.speaker == utterance.id else utterance.speaker
        segment = utterance.part(number, span, speaker=speaker, recording=utterance.recording_id)
        yield replace(part, segment=replace(segment, id=name))


@dataclass(frozen=True)
class Aligner:
    """Cuts long utterances into passages, aligns these and the short ones, and verifies them.

    Until they are named, passages have their utterance's id, and their CMVN key for a speaker.
    """

    kaldi: Kaldi
    gmm: GmmModel
    speller: Speller
    verifies: bool = True
    """Whether words that do not fit lose their times. A rough GMM is no judge of that."""

    def _map(
        self, label: str, work: Callable[[Kaldi, Item], Outcome], batches: Sequence[Item]
    ) -> list[Outcome]:
        """The outcome for each batch. They run side by side, each in its own scratch folder."""
        threads = max(self.kaldi.threads // max(len(batches), 1), 1)
        countdown, done = Countdown(label), count(1)

        def run(batch: Item) -> Outcome:
            with replace(self.kaldi, threads=threads).apart() as kaldi:
                outcome = work(kaldi, batch)
            if (finished := next(done)) < len(batches):
                countdown(finished, len(batches))
            return outcome

        return self.kaldi.map(run, batches)

    def _recognise(
        self, speech: Sequence[Segment], words: Sequence[str], known: Pronunciations
    ) -> list[Word]:
        """The words that are recognised in `speech` when its transcript's `words` are expected.

        Each batch expects only the text around its share, so that its graph stays small.
        """
        batches = _batches(speech, lambda stretch: stretch.seconds)
        ends = list(accumulate((sum(s.seconds for s in batch) for batch in batches), initial=0.0))

        def decode(kaldi: Kaldi, number: int) -> list[Word]:
            first, last = (round(len(words) * end / ends[-1]) for end in ends[number : number + 2])
            stretches = _keyed(batches[number])
            expected = words[max(first - SLACK, 0) : last + SLACK]
            sources = [replace(stretch, id=key) for key, stretch in stretches.items()]
            decoded = self.gmm.decode_with_biased_lm(kaldi, sources, expected, known)
            return [
                word.timed(stretches[key].start, FRAME_SHIFT)
                for key, hypothesis in decoded.items()
                for word in hypothesis
            ]

        hypotheses = self._map("Finding the text", decode, range(len(batches)))
        return [word for hypothesis in hypotheses for word in hypothesis]

    def _cut(self, whole: Alignment) -> Iterator[Alignment]:
        """An utterance's passages, which are yet to be aligned unless they have a problem."""
        utterance, tokens = whole.segment, whole.tokens
        known = self.speller.pronounce(whole.spoken)
        words = [word if word in known else UNKNOWN for word in whole.spoken]
        stretches = find_segments(utterance, SEGMENTER, self.gmm.open_audio)
        speech = [stretch for stretch in stretches if not stretch.silent]
        recognised = self._recognise(speech, words, known)
        anchored = anchors.anchored_words(words, recognised)
        doubted = self.verifies and anchored < TRUSTED * len(recognised)
        # A token that is not spoken, such as a dash, goes with the words before it.
        starts = accumulate((len(token.words) for token in tokens), initial=0)
        token_at = {word: number for number, word in enumerate(starts)} | {0: 0}
        span = utterance.start, utterance.end
        longest = LONGEST_DOUBTED if doubted else LONGEST_FORCED
        for numbers, start, end in anchors.divide(words, set(token_at), recognised, span):
            segment, problem = replace(utterance, span=(start, end)), ""
            if not numbers or not MIN_SECONDS < end - start <= longest:
                problem = UNSPOKEN if numbers else UNWRITTEN
            else:
                middle = (start + end) / 2
                segment.speaker = min(
                    speech, key=lambda s: max(s.start - middle, middle - s.end)
                ).speaker
            passage_tokens = tokens[token_at[numbers.start] : token_at[numbers.stop]]
            yield Alignment(segment, passage_tokens, problem, doubted=doubted)

    def _cut_all(self, wholes: Sequence[Alignment]) -> dict[str, list[Alignment]]:
        """Each utterance's passages, by its id."""

        def cut(kaldi: Kaldi, whole: Alignment) -> list[Alignment]:
            try:
                return list(replace(self, kaldi=kaldi)._cut(whole))
            except WerflowError as error:
                return [replace(whole, problem=str(error))]

        return {some[0].segment.id: some for some in self._map("Cutting", cut, wholes)}

    def _untimed(self, utterances: Sequence[Segment]) -> Iterator[Alignment]:
        """Each utterance with its tokens, and with a problem if it lacks text or audio."""
        faults = {utterance.id: str(error) for utterance, error in measure_recordings(utterances)}
        cmvn_keys = speaker_groups(utterances)
        for utterance in utterances:
            segment = replace(utterance, speaker=cmvn_keys[utterance.id])
            whole = Alignment(segment, self.speller.tokens(utterance.text or ""))
            yield replace(whole, problem=faults.get(utterance.id, "" if whole.spoken else NO_TEXT))

    def _verify(
        self, kaldi: Kaldi, first_pass: AlignedChunk, forced: dict[str, Alignment]
    ) -> dict[str, list[Alignment]]:
        """The parts that each suspect alignment falls into, by its key in the chunk.

        The first pass is judged, since adapting to a few seconds of speech makes any text fit.
        """
        gmm, noise = self.gmm, self.gmm.phones.unknown
        read = partial(read_alignments, kaldi, gmm.phones, gmm.alignment_model)
        timed = {key: alignment for key, alignment in forced.items() if not alignment.problem}
        judged = read(first_pass, timed) if gmm.unadapted else timed
        suspects = {
            key: Alignment(alignment.segment, alignment.tokens, doubted=alignment.doubted)
            for key, alignment in judged.items()
            if not alignment.problem and Verifier(alignment, noise).suspect()
        }
        if not suspects:
            return {}
        realigned = read(gmm.force_with_garbage(kaldi, first_pass, suspects), suspects)
        return {
            key: [alignment] if alignment.problem else list(Verifier(alignment, noise).parts())
            for key, alignment in realigned.items()
        }

    def _force(
        self, kaldi: Kaldi, batch: Sequence[Alignment], known: Pronunciations
    ) -> list[list[Alignment]]:
        """Each passage with its times, in several parts if only some of its words fit."""
        passages = _keyed(batch)
        transcripts = Transcripts(
            text={key: " ".join(passage.spoken) for key, passage in passages.items()},
            lexicon={w: known[w] for passage in batch for w in passage.spoken if w in known},
        )
        sources = [replace(passage.segment, id=key) for key, passage in passages.items()]
        first_pass, last_pass = self.gmm.force(kaldi, sources, transcripts)
        forced = read_alignments(kaldi, self.gmm.phones, self.gmm.model, last_pass, passages)
        parts = self._verify(kaldi, first_pass, forced) if self.verifies else {}
        return [
            [
                replace(part, oov=[word for word in part.spoken if not self.speller.listed(word)])
                for part in parts.get(key, [alignment])
            ]
            for key, alignment in forced.items()
        ]

    def _align_passages(self, passages: Sequence[Alignment]) -> dict[str, list[Alignment]]:
        """The passages, aligned a batch of speakers at a time, by their utterance's id."""
        by_speaker: dict[str, list[int]] = {}
        for number, passage in enumerate(passages):
            if not passage.problem:
                by_speaker.setdefault(passage.segment.speaker, []).append(number)
        known = self.speller.pronounce(word for passage in passages for word in passage.spoken)

        def seconds(numbers: list[int]) -> float:
            return sum(passages[number].segment.seconds for number in numbers)

        def force(kaldi: Kaldi, speakers: list[list[int]]) -> dict[int, list[Alignment]]:
            numbers = [number for speaker in speakers for number in speaker]
            outcomes = self._force(kaldi, [passages[number] for number in numbers], known)
            return dict(zip(numbers, outcomes, strict=True))

        batches = self._map("Aligning", force, _batches(list(by_speaker.values()), seconds))
        aligned = {number: parts for batch in batches for number, parts in batch.items()}
        parts: dict[str, list[Alignment]] = {}
        for number, passage in enumerate(passages):
            parts.setdefault(passage.segment.id, []).extend(aligned.get(number, [passage]))
        return parts

    def align(self, utterances: Sequence[Segment]) -> dict[str, list[Alignment]]:
        """Each utterance's alignments, in order: one, or several if it is long or partly wrong.

        What cannot be aligned has its `problem`, and does not stop the rest.
        """
        wholes = list(self._untimed(utterances))
        cut = self._cut_all(
            [w for w in wholes if not w.problem and SEGMENTER.cuts(w.segment.seconds)]
        )
        parts = self._align_passages([p for w in wholes for p in cut.get(w.segment.id, [w])])
        crowded = [
            w
            for w in wholes
            if self.verifies and w.segment.id not in cut and _is_crowded(w, parts[w.segment.id])
        ]
        passages = [
            replace(p, doubted=True) for some in self._cut_all(crowded).values() for p in some
        ]
        for key, retried in self._align_passages(passages).items():
            parts[key] = max(parts[key], retried, key=lambda some: sum(len(p.words) for p in some))
        return {u.id: list(_named(u, parts[u.id])) for u in utterances}
