"""Neither threads nor the way that speech is cut may change a byte."""

from dataclasses import replace

import pytest

from werflow.config.recognition import Decode, TreeStage
from werflow.decoding.search import decode_features
from werflow.hmm.alignment import align_features
from werflow.hmm.fmllr import (
    RecognitionPass,
    SatModel,
    adapt_supervised,
    adapt_unsupervised,
    pass_command,
)
from werflow.hmm.stages import GmmFiles, TrainingChunk, train_sat
from werflow.kaldi.ark import concatenate, read_ark, write_ark
from werflow.kaldi.resident import transient

pytestmark = pytest.mark.xdist_group("mono")


def by_threads(kaldi, write):
    """What `write` makes with one thread, and with three."""
    for threads in (1, 3):
        folder = kaldi.folder()
        write(replace(kaldi, scratch=folder, threads=threads), folder / "made")
        yield (folder / "made").read_bytes()


def speakers(mono):
    return {key: f"speaker{number % 2}" for number, key in enumerate(mono.transcripts.text)}


def test_alignments(kaldi, mono):
    given = mono.phones, mono.transcripts, mono.tree, mono.model, mono.features
    one, three = by_threads(kaldi, lambda kaldi, made: align_features(kaldi, *given, made))
    assert one == three != b""


def test_speaker_adaptive_training(kaldi, mono):
    def train(kaldi, made):
        chunks = [TrainingChunk(mono.features, mono.transcripts, speakers(mono))]
        gmms = GmmFiles(mono.model, mono.tree), GmmFiles(made.with_name("m"), made.with_name("t"))
        train_sat(kaldi, mono.phones, chunks, TreeStage(iterations=2), *gmms, made, print)

    one, three = by_threads(kaldi, train)
    assert one == three != b""


@pytest.mark.parametrize("transcribed", [True, False])
def test_adaptation(kaldi, mono, mono_graph, transcribed):
    write_ark(some := kaldi.scratch / "some", list(read_ark(mono.features))[:12])

    def adapt(kaldi, made):
        speech = some, speakers(mono)
        if transcribed:
            sat = SatModel(mono.model, mono.tree, mono.model)
            adapt_supervised(kaldi, mono.phones, sat, *speech, mono.transcripts, made, False)
        else:
            decoder = transient(kaldi, [pass_command(kaldi, mono.model, mono_graph)])
            passes = [RecognitionPass(mono.model, decoder)] * 2
            adapt_unsupervised(kaldi, mono.phones.silence_list, passes, *speech, made, False)

    one, three = by_threads(kaldi, adapt)
    assert one == three != some.read_bytes()


def test_lattices_of_a_set_are_those_of_its_utterances_alone(kaldi, mono, mono_graph):
    search, utterances = Decode(max_active=300), list(read_ark(mono.features))[:12]

    def decode(some, threads):
        write_ark((folder := kaldi.folder()) / "features", some)
        files = mono.model, mono_graph, folder / "features", folder / "lattices"
        decode_features(replace(kaldi, threads=threads), search, *files)
        return folder / "lattices"

    apart = concatenate([decode([each], 1) for each in utterances], kaldi.scratch / "apart")
    assert decode(utterances, 3).read_bytes() == apart.read_bytes() != b""
