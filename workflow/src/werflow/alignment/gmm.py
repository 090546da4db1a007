"""A trained GMM on new audio: forced alignment, and decoding with a transcript's n-gram."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from werflow.alignment.quality import pdfs_of
from werflow.alignment.results import AlignedChunk
from werflow.alignment.verification import GARBAGE
from werflow.config.data import Features
from werflow.corpus.audio import opened
from werflow.corpus.features import write_features
from werflow.hmm.alignment import ACOUSTIC_SCALE, Part, align, compiled_parts
from werflow.hmm.fmllr import FmllrEstimator
from werflow.hmm.graph import compose_graph
from werflow.hmm.projection import project
from werflow.kaldi.ark import Matrix, concatenate, read_ark, write_ark
from werflow.kaldi.gaussians import scored
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols, read_vectors
from werflow.lang.grammar import GrammarFiles, build_grammar
from werflow.lang.ngram import estimate_lm
from werflow.lang.phones import Phones
from werflow.lang.pronunciations import SpokenWord, spoken_words
from werflow.lang.words import Lexicon, Pronunciation, Transcripts, Vocabulary
from werflow_runtime.audio import Opener
from werflow_runtime.features import AudioFrontEnd
from werflow_runtime.segments import Segment

BEAMS = 20, 200  # new speech may be far from the training speech, so a retry is much wider
GARBAGE_BEAMS = 400, 1600  # staying in garbage may look best for long, and then lead nowhere
OOV_BONUS = 1.0  # over garbage, so that an OOV takes its speech from the pause beside it
BIASED_SEARCH = (f"--acoustic-scale={ACOUSTIC_SCALE}", "--beam=13", "--max-active=1000")
ORDER, LINE = 3, 10  # of the n-gram, and the words from one of its sentences to the next


def _joined(kaldi: Kaldi, parts: Sequence[Part]) -> Path:
    """The parts' latest alignments, in a new file."""
    return concatenate([part.folder / "alignments" for part in parts], kaldi.folder() / "ali")


@dataclass(frozen=True)
class GmmModel:
    """The files and settings of a GMM of any stage, from monophones to SAT."""

    model: Path
    tree: Path
    phones: Phones
    features: Features
    transform: Path | None = None
    """LDA and MLLT, over `context` frames on each side."""
    context: int = 0
    unadapted: Path | None = None
    """A SAT model's alignment model, for features that are not adapted yet."""
    open_audio: Opener = opened

    def _features(self, kaldi: Kaldi, sources: Sequence[Segment]) -> Path:
        features = AudioFrontEnd(self.features)(sources, self.open_audio)
        write_features(plain := kaldi.scratch / "plain.ark", sources, features)
        if not self.transform:
            return plain
        project(kaldi, plain, self.transform, self.context, lda := plain.with_stem("lda"), True)
        return lda

    @property
    def alignment_model(self) -> Path:
        """The model of features that are not adapted to a speaker."""
        return self.unadapted or self.model

    def force(
        self, kaldi: Kaldi, sources: Sequence[Segment], transcripts: Transcripts
    ) -> tuple[AlignedChunk, AlignedChunk]:
        """The first and the last pass of aligning `sources`, whose ids are sorted.

        They are the same, but for a SAT model, which adapts to each speaker between them.
        """
        features, first = self._features(kaldi, sources), kaldi.plain(self.alignment_model)
        model, tree = kaldi.plain(self.model), kaldi.plain(self.tree)
        parts = compiled_parts(kaldi, self.phones, transcripts, tree, model, features)

        def aligned_by(model: Path, features: Path) -> AlignedChunk:
            kaldi.map(lambda part: align(kaldi, part, model, *BEAMS), parts)
            return AlignedChunk(_joined(kaldi, parts), transcripts, features)

        first_pass = aligned_by(first, features)
        if not self.unadapted:
            return first_pass, first_pass
        speakers = FmllrEstimator(
            kaldi, parts, {s.id: s.speaker for s in sources}, self.phones.silence_list
        )
        speakers.from_alignments(first, model)
        speakers.write(features, adapted := kaldi.scratch / "adapted.ark")
        return first_pass, aligned_by(model, adapted)

    def force_with_garbage(
        self, kaldi: Kaldi, chunk: AlignedChunk, keys: Collection[str]
    ) -> AlignedChunk:
        """Align some utterances of a first pass again, letting silence and OOVs take any speech."""
        model, tree, phones = kaldi.plain(self.alignment_model), kaldi.plain(self.tree), self.phones
        silence, noise = (pdfs_of(model, phones, name) for name in (phones.silence, phones.unknown))

        def with_garbage(scores: Matrix) -> Matrix:
            garbage = scores.max(axis=1, keepdims=True) - GARBAGE
            scores[:, silence] = np.maximum(scores[:, silence], garbage)
            scores[:, noise] = garbage + OOV_BONUS
            return scores

        features = ((key, frames) for key, frames in read_ark(chunk.features) if key in keys)
        archive = kaldi.scratch / "scores.ark"
        write_ark(archive, ((key, with_garbage(scores)) for key, scores in scored(model, features)))
        parts = compiled_parts(kaldi, phones, chunk.transcripts, tree, model, archive)
        kaldi.map(lambda p: align(kaldi, p, model, *GARBAGE_BEAMS, "align-compiled-mapped"), parts)
        return chunk._replace(alignments=_joined(kaldi, parts))

    def _biased_graph(
        self,
        kaldi: Kaldi,
        words: Sequence[str],
        lexicon: dict[str, list[Pronunciation]],
        model: Path,
        graph: Path,
    ) -> Mapping[int, str]:
        """Write the graph of an n-gram of `words`, and return its symbols."""
        files = GrammarFiles(*(kaldi.scratch / f"biased.{name}" for name in GrammarFiles._fields))
        # A stretch of speech may start and end anywhere in the text.
        lines = (words[at : at + 2 * LINE] for at in range(0, len(words), LINE))
        estimate_lm(map(" ".join, lines), ORDER, arpa := kaldi.scratch / "biased.arpa")
        vocabulary = Vocabulary(spellings={word: word for word in lexicon}, lexicon=lexicon)
        build_grammar(kaldi, self.phones, vocabulary, arpa, None, files)
        compose_graph(kaldi, files.grammar, self.phones, kaldi.plain(self.tree), model, graph)
        return read_symbols(files.words)

    def decode_with_biased_lm(
        self, kaldi: Kaldi, sources: Sequence[Segment], words: Sequence[str], known: Lexicon
    ) -> dict[str, list[SpokenWord]]:
        """Each source's words, by an n-gram of `words`. One that is not `known` is spoken noise."""
        noise = [Pronunciation((self.phones.unknown,))]
        lexicon = {word: list(known.get(word, noise)) for word in sorted({*words})}
        model, graph = kaldi.plain(self.alignment_model), kaldi.scratch / "HCLG.fst"
        symbols = self._biased_graph(kaldi, words, lexicon, model, graph)
        tables = [self._features(kaldi, sources), kaldi.scratch / "words", kaldi.scratch / "ali"]
        command = ["gmm-decode-faster", *BIASED_SEARCH, model, graph, *(f"ark:{t}" for t in tables)]
        kaldi.run(command, may_find_none=True)
        text = {key: " ".join(symbols[n] for n in ids) for key, ids in read_vectors(tables[1])}
        hypotheses = Transcripts(text=text, lexicon=lexicon)
        return dict(spoken_words(kaldi, self.phones, model, tables[2], hypotheses, partial=True))
