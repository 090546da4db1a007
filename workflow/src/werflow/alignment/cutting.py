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
    """The features and the text of pieces that are short enough for a flat start."""
    speech, texts = [], []
    for features, transcripts, _ in chunks:
        for key, matrix in read_ark(features):
            texts.append(words := transcripts.text[key].split())
            ways = (transcripts.lexicon.get(w) or [Pronunciation((unknown,) * 5)] for w in words)
            speech.append((matrix, [variants[0].phones for variants in ways]))
    if all(len(matrix) <= flat_start.LONGEST for matrix, _ in speech):
        yield from ((m, " ".join(words)) for (m, _), words in zip(speech, texts, strict=True))
        return
    for (matrix, _), words, pieces in zip(speech, texts, flat_start.divide(speech), strict=True):
        yield from ((matrix[piece.frames], " ".join(words[piece.words])) for piece in pieces)


def train_rough(
    kaldi: Kaldi, phones: Phones, speech: Iterable[TrainingChunk], out: GmmFiles, progress: Progress
) -> GmmSize:
    """Train the monophones that cut long recordings, from a flat start."""
    chunks, unknown = list(speech), phones.unknown
    pieces = {f"{number:09d}": piece for number, piece in enumerate(_pieces(chunks, unknown))}
    archive = kaldi.scratch / "pieces.ark"
    write_ark(archive, ((key, matrix) for key, (matrix, _) in pieces.items()))
    lexicon = {word: ways for c in chunks for word, ways in c.transcripts.lexicon.items()}
    text = {key: words for key, (_, words) in pieces.items()}
    chunk = TrainingChunk(archive, Transcripts(text=text, lexicon=lexicon))
    return train_mono(kaldi, phones, [chunk], ROUGH, out, progress)


def _fitting(passages: Iterable[Alignment]) -> set[str]:
    """The ids of the passages whose misfit is not far above the median."""
    misfits = {passage.segment.id: passage.misfit.mean for passage in passages if passage.misfit}
    limit = MISFIT * median(misfits.values() or [0])
    return {key for key, misfit in misfits.items() if misfit <= limit}


def cut_recordings(
    kaldi: Kaldi,
    gmm: GmmModel,
    utterances: Sequence[Segment],
    transcripts: Transcripts,
    normaliser: Normaliser | None,
) -> tuple[list[Segment], list[Alignment]]:
    """The segments to train on, and the passages that are left out. Text is as it was written."""
    ways = {w: {way.phones: way.probability for way in x} for w, x in transcripts.lexicon.items()}
    speller = Speller(gmm.phones, Lexicon(ways), normaliser)
    aligned = Aligner(kaldi, gmm, speller, verifies=False).align(utterances)
    passages = [passage for parts in aligned.values() for passage in parts]
    kept, spell = _fitting(passages), normaliser or str
    parts = [
        whole.part(
            n, (p.segment.start, p.segment.end), speaker="", text=spell(p.text), written=p.text
        )
        for whole in utterances
        for n, p in enumerate(aligned[whole.id], 1)
        if p.segment.id in kept
    ]
    return parts, [passage for passage in passages if passage.segment.id not in kept]
