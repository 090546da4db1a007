"""A trained GMM on new audio: aligning known words, and listening for a transcript's."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.alignment.results import AlignedChunk
from werflow.config.data import Features
from werflow.corpus.audio import opened
from werflow.corpus.features import write_features
from werflow.hmm.alignment import ACOUSTIC_SCALE, align, compiled_parts
from werflow.hmm.fmllr import Speakers
from werflow.hmm.graph import compose_graph
from werflow.hmm.projection import project
from werflow.kaldi.ark import concatenate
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

BEAM, RETRY = 20, 10  # new speech may be far from the training speech, so a retry is much wider
LISTENING = (f"--acoustic-scale={ACOUSTIC_SCALE}", "--beam=13", "--max-active=1000")
ORDER, LINE = 3, 10  # of the n-gram, and the words from one of its sentences to the next


@dataclass(frozen=True)
class GmmModel:
    """Any stage's, from monophones to SAT."""

    model: Path
    tree: Path
    phones: Phones
    features: Features
    transform: Path | None = None
    """LDA and MLLT, over `context` frames on each side."""
    context: int = 0
    unadapted: Path | None = None
    """A SAT model's twin for the first pass."""
    open_audio: Opener = opened

    def _features(self, kaldi: Kaldi, sources: Sequence[Segment]) -> Path:
        features = AudioFrontEnd(self.features)(sources, self.open_audio)
        write_features(plain := kaldi.scratch / "plain.ark", sources, features)
        if not self.transform:
            return plain
        project(kaldi, plain, self.transform, self.context, made := plain.with_stem("lda"), True)
        return made

    def force(
        self, kaldi: Kaldi, sources: Sequence[Segment], transcripts: Transcripts
    ) -> AlignedChunk:
        """The ids of `sources` are sorted. A SAT model adapts to each of their groups."""
        features, (model, tree) = (
            self._features(kaldi, sources),
            map(kaldi.plain, (self.model, self.tree)),
        )
        parts = compiled_parts(kaldi, self.phones, transcripts, tree, model, features)
        if self.unadapted:
            first, groups = kaldi.plain(self.unadapted), {s.id: s.speaker for s in sources}
            speakers = Speakers(kaldi, parts, groups, self.phones.silence_list)
            kaldi.map(lambda part: align(kaldi, part, first, BEAM, retry=RETRY), parts)
            speakers.follow(first, model)
            plain, features = features, kaldi.scratch / "adapted.ark"
            speakers.write(plain, features)
        kaldi.map(lambda part: align(kaldi, part, model, BEAM, retry=RETRY), parts)
        made = concatenate([part.folder / "alignments" for part in parts], kaldi.scratch / "ali")
        return AlignedChunk(made, transcripts, features)

    def _biased_graph(
        self,
        kaldi: Kaldi,
        words: Sequence[str],
        lexicon: dict[str, list[Pronunciation]],
        model: Path,
        graph: Path,
    ) -> Mapping[int, str]:
        """Write the graph of an n-gram of `words`, and return its symbols."""
        made = GrammarFiles(*(kaldi.scratch / f"biased.{name}" for name in GrammarFiles._fields))
        # A stretch of speech may start and end anywhere in the text.
        lines = (words[at : at + 2 * LINE] for at in range(0, len(words), LINE))
        estimate_lm(map(" ".join, lines), ORDER, arpa := kaldi.scratch / "biased.arpa")
        vocabulary = Vocabulary(spellings={word: word for word in lexicon}, lexicon=lexicon)
        build_grammar(kaldi, self.phones, vocabulary, arpa, None, made)
        compose_graph(kaldi, made.grammar, self.phones, kaldi.plain(self.tree), model, graph)
        return read_symbols(made.words)

    def listen(
        self, kaldi: Kaldi, sources: Sequence[Segment], words: Sequence[str], known: Lexicon
    ) -> dict[str, list[SpokenWord]]:
        """What is heard when `words` are expected. One that is not `known` is spoken noise."""
        noise = [Pronunciation((self.phones.unknown,))]
        lexicon = {word: list(known.get(word, noise)) for word in sorted({*words})}
        model, graph = kaldi.plain(self.unadapted or self.model), kaldi.scratch / "HCLG.fst"
        symbols = self._biased_graph(kaldi, words, lexicon, model, graph)
        tables = [self._features(kaldi, sources), kaldi.scratch / "heard", kaldi.scratch / "ali"]
        command = ["gmm-decode-faster", *LISTENING, model, graph, *(f"ark:{t}" for t in tables)]
        kaldi.run(command, may_find_none=True)
        text = {key: " ".join(symbols[n] for n in ids) for key, ids in read_vectors(tables[1])}
        heard = Transcripts(text=text, lexicon=lexicon)
        return dict(spoken_words(kaldi, self.phones, model, tables[2], heard, partial=True))
