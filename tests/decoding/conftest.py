from types import SimpleNamespace

import pytest
import soundfile

from support import DEMO, ROOT, read_table
from werflow.config.data import Features
from werflow.config.recognition import GmmStage
from werflow.corpus.features import read_features, write_features
from werflow.corpus.lexicon import read_lexicon
from werflow.hmm.graph import compose_graph
from werflow.hmm.stages import GmmFiles, TrainingChunk, train_mono
from werflow.kaldi import install
from werflow.kaldi.programs import Kaldi
from werflow.lang.grammar import GrammarFiles, build_grammar
from werflow.lang.ngram import estimate_lm
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts, Vocabulary
from werflow_runtime.segments import Segment


@pytest.fixture(scope="session")
def mono(tmp_path_factory):
    """Monophones of some short prompts of the demo, with those prompts."""
    kaldi = Kaldi(install.locate(), folder := tmp_path_factory.mktemp("mono"))
    text = {k: t for k, t in read_table(DEMO / "train/text").items() if 3 <= len(t.split()) <= 9}
    text = dict(list(text.items())[:80])
    audio = {key: str(ROOT / path) for key, path in read_table(DEMO / "train/wav.scp").items()}
    segments = [Segment(key, "one", audio=audio[key]) for key in text]
    features = read_features(kaldi, segments, Features(type="mfcc", sample_rate=8000))
    write_features(folder / "features", segments, features)
    lexicon = read_lexicon(DEMO / "lexicon.txt")
    words = {word for line in text.values() for word in line.split()}
    ways = {word: list(lexicon.lookup(word).items()) for word in sorted(words)}
    transcripts = Transcripts(text=text, lexicon=ways)
    phones, gmm = Phones(names=lexicon.phones, positions=True), GmmFiles(folder / "m", folder / "t")
    chunks = [TrainingChunk(folder / "features", transcripts)]
    train_mono(kaldi, phones, chunks, GmmStage(iterations=10), gmm, lambda *_: None)
    return SimpleNamespace(
        phones=phones,
        transcripts=transcripts,
        features=folder / "features",
        seconds={key: soundfile.info(audio[key]).duration for key in text},
        **gmm._asdict(),
    )


@pytest.fixture(scope="session")
def mono_graph(tmp_path_factory, mono):
    """Their HCLG under a bigram of the prompts. `words` lies beside it."""
    kaldi = Kaldi(install.locate(), folder := tmp_path_factory.mktemp("graph"))
    lexicon = mono.transcripts.lexicon
    made = GrammarFiles(*(folder / name for name in GrammarFiles._fields))
    estimate_lm(mono.transcripts.text.values(), 2, folder / "arpa")
    vocabulary = Vocabulary(spellings={word: word for word in lexicon}, lexicon=lexicon)
    build_grammar(kaldi, mono.phones, vocabulary, folder / "arpa", None, made)
    compose_graph(kaldi, made.grammar, mono.phones, mono.tree, mono.model, folder / "graph")
    return folder / "graph"
