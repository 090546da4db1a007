"""Cutting long recordings into training segments: a first GMM, and then alignment with it."""

from collections.abc import Iterable, Iterator, Sequence
from statistics import median

from werflow.alignment.aligner import Aligner
from werflow.alignment.gmm import GmmModel
from werflow.alignment.results import Alignment
from werflow.alignment.speller import Speller
from werflow.config.recognition import GmmStage
from werflow.corpus.lexicon import Lexicon
from werflow.corpus.normalise import Normaliser
from werflow.hmm import flat_start
from werflow.hmm.stages import GmmFiles, GmmSize, Progress, TrainingChunk, train_mono
from werflow.kaldi.ark import Matrix, read_ark, write_ark
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones
from werflow.lang.words import Pronunciation, Transcripts
from werflow_runtime.segments import Segment

ROUGH = GmmStage(iterations=12, gaussians=600)
MISFIT = 2.5  # times the chunk's median, above which a segment's text is not what is said


def _pieces(chunks: Sequence[TrainingChunk], unknown: str) -> Iterator[tuple[Matrix, str]]:
    speech, texts = [], []
    for features, transcripts, _ in chunks:
        for key, matrix in read_ark(features):
            texts.append(words := transcripts.text[key].split())
            ways = (transcripts.lexicon.get(w) or [Pronunciation((unknown,) * 5)] for w in words)
            speech.append((matrix, [each[0].phones for each in ways]))
    if all(len(matrix) <= flat_start.LONGEST for matrix, _ in speech):
        yield from ((m, " ".join(words)) for (m, _), words in zip(speech, texts, strict=True))
        return
    for (matrix, _), words, pieces in zip(speech, texts, flat_start.divide(speech), strict=True):
        yield from ((matrix[each.frames], " ".join(words[each.words])) for each in pieces)


def train_rough(
    kaldi: Kaldi, phones: Phones, speech: Iterable[TrainingChunk], out: GmmFiles, progress: Progress
) -> GmmSize:
    """Monophones, on the speech in pieces that are short enough for an ordinary flat start."""
    chunks, unknown = list(speech), phones.unknown
    pieces = {f"{number:09d}": each for number, each in enumerate(_pieces(chunks, unknown))}
    archive = kaldi.scratch / "pieces.ark"
    write_ark(archive, ((key, matrix) for key, (matrix, _) in pieces.items()))
    lexicon = {word: ways for each in chunks for word, ways in each.transcripts.lexicon.items()}
    text = {key: words for key, (_, words) in pieces.items()}
    chunk = TrainingChunk(archive, Transcripts(text=text, lexicon=lexicon))
    return train_mono(kaldi, phones, [chunk], ROUGH, out, progress)


def _fitting(passages: Iterable[Alignment]) -> set[str]:
    misfits = {each.segment.id: each.misfit.mean for each in passages if each.misfit}
    limit = MISFIT * median(misfits.values() or [0])
    return {key for key, misfit in misfits.items() if misfit <= limit}


def cut_recordings(
    kaldi: Kaldi,
    gmm: GmmModel,
    utterances: Sequence[Segment],
    transcripts: Transcripts,
    normaliser: Normaliser | None,
) -> tuple[list[Segment], list[Alignment]]:
    """Takes text as it was written. Returns the segments, and the passages that are left out."""
    ways = {w: {way.phones: way.probability for way in x} for w, x in transcripts.lexicon.items()}
    aligned = Aligner(kaldi, gmm, Speller(gmm.phones, Lexicon(ways), normaliser)).align(utterances)
    passages = [each for own in aligned.values() for each in own]
    kept, spell = _fitting(passages), normaliser or str
    parts = [
        whole.part(
            n, (p.segment.start, p.segment.end), speaker="", text=spell(p.text), written=p.text
        )
        for whole in utterances
        for n, p in enumerate(aligned[whole.id], 1)
        if p.segment.id in kept
    ]
    return parts, [each for each in passages if each.segment.id not in kept]
