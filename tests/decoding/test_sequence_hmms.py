"""The chain and CTC HMMs and their targets, on real speech and against Kaldi's own objective."""

import re
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from werflow.common import tensors
from werflow.config.recognition import Decode
from werflow.decoding.labelling import write_phone_lattices
from werflow.decoding.search import decode_scores
from werflow.decoding.timing import WordAligner, timed_words
from werflow.hmm import chain, ctc
from werflow.hmm.graph import compose_graph
from werflow.hmm.stages import GmmFiles
from werflow.hmm.targets import Targets
from werflow.kaldi import install
from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.chain import DenominatorGraph, parse_numerators
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.transitions import read_transitions
from werflow.kaldi.vectors import read_symbols
from werflow.lang.grammar import GrammarFiles, build_grammar
from werflow.lang.ngram import estimate_lm
from werflow.lang.words import Vocabulary
from werflow.models.objectives.costs import LfmmiCosts
from werflow.models.objectives.denominator import Denominators
from werflow.training.store import Index, StoredChunk, gather_targets
from werflow.training.stored_chunks import make_sequence_chunk

pytestmark = pytest.mark.xdist_group("mono")

SEEN = 60  # utterances that the phone LM is made of. The others stand in for dev.


def lattices_of(kaldi, mono, count=None, **changes):
    folder, gmm = kaldi.folder(), GmmFiles(mono.model, mono.tree)
    text = dict(list((mono.transcripts.text | changes).items())[:count])
    transcripts, own = (
        mono.transcripts.model_copy(update={"text": text}),
        Kaldi(kaldi.folders, folder),
    )
    write_ark(folder / "features", (each for each in read_ark(mono.features) if each[0] in text))
    chain.align_lattices(own, mono.phones, transcripts, gmm, folder / "features", folder / "made")
    return folder / "made"


@pytest.fixture(scope="module")
def made(mono, tmp_path_factory):
    kaldi = Kaldi(install.locate(), folder := tmp_path_factory.mktemp("chain"))
    seen, lattices = lattices_of(kaldi, mono, SEEN), lattices_of(kaldi, mono)
    hmm = GmmFiles(folder / "model", folder / "tree")
    files = chain.DenominatorFiles(folder / "graph", folder / "phone_lm")
    chunks = [chain.LatticeChunk(mono.features, seen)]
    chain.build_tree(kaldi, mono.phones, mono.model, chunks, hmm, leaves=130, subsampling=3)
    chain.build_denominator(kaldi, [chain.Lattices(seen, mono.model)], hmm, files, histories=50)
    path, paths = folder / "targets", chain.Lattices(lattices, mono.model)
    chain.build_numerators(kaldi, paths, hmm, files.phone_lm, subsampling=3).save(path)
    return SimpleNamespace(
        folder=folder,
        hmm=hmm,
        phone_lm=files.phone_lm,
        path=path,
        targets=Targets.load(path),
        denominators=Denominators(DenominatorGraph(**tensors.load(files.graph)[0])),
    )


def loss_of(made, scores, arcs):
    return LfmmiCosts(made.denominators, scores, [arcs], [len(scores)], len(scores)).loss().item()


def test_the_objective_is_kaldi_s(kaldi, made):
    """Scores go through a network that does nothing, as the features of one example."""
    scratch, pdfs, archive = kaldi.scratch, made.targets.classes, made.folder / "supervision.ark"
    (scratch / "config").write_text(
        f"input-node name=input dim={pdfs}\n"
        f"component name=same type=NoOpComponent dim={pdfs}\n"
        "component-node name=same component=same input=input\n"
        "output-node name=output input=same\n"
    )
    kaldi.run(["nnet3-init", scratch / "config", scratch / "net"])
    # Kaldi's examples keep an epsilon unless they are composed with something. This adds no cost.
    (scratch / "any").write_text("".join(f"0 0 {n} {n}\n" for n in range(1, pdfs + 1)) + "0\n")
    kaldi.run(["fstcompile", scratch / "any", scratch / "any.fst"])
    numerators = dict(parse_numerators(archive.read_bytes()))
    for key in sorted(numerators, key=lambda key: -len(numerators[key]))[:30:10]:
        scores = 3 * torch.randn(
            int(numerators[key]["frame"][-1]) + 1, pdfs, generator=torch.Generator().manual_seed(0)
        )
        write_ark(scratch / "scores", [(key, scores.repeat_interleave(3, 0).numpy())])
        options = [f"--num-frames={3 * len(scores)}", "--frame-subsampling-factor=3"]
        files = [
            scratch / "any.fst",
            f"ark:{scratch}/scores",
            f"ark:{archive}",
            f"ark:{scratch}/egs",
        ]
        kaldi.run(["nnet3-chain-get-egs", "--compress=false", *options, *files])
        with open(scratch / "log", "w") as log:
            files = [scratch / "net", made.folder / "den.fst", f"ark:{scratch}/egs"]
            program = ["nnet3-chain-compute-prob", "--leaky-hmm-coefficient=0.1", *files]
            Kaldi(kaldi.folders, scratch, log).run(program)
        (theirs,) = re.findall(r"for 'output' is (\S+) per frame", (scratch / "log").read_text())
        assert -loss_of(made, scores, numerators[key]) == pytest.approx(float(theirs), abs=1e-4)


def test_scores_that_follow_the_numerator_cost_next_to_nothing(made):
    """So the numerator's paths are the denominator's, with the same weights."""
    losses = []
    for arcs in list(made.targets.by_utterance.values())[:SEEN:6]:
        scores = torch.full((arcs["frame"][-1] + 1, made.targets.classes), -25.0)
        state = 0
        for frame, source, target, pdf, _ in np.sort(arcs, order=["frame", "cost"]).tolist():
            if source == state:
                scores[frame, pdf], state = 0, target
        losses.append(loss_of(made, scores, arcs) * len(scores))
    # What is left is how a whole utterance starts and ends, and the leak.
    assert -12 < min(losses) < max(losses) < 12


def test_phones_that_the_lm_has_not_seen_keep_their_numerator(kaldi, made, mono):
    found = made.targets.by_utterance
    assert len(found) >= len(mono.transcripts.text) - 1
    costs = [arcs["cost"].mean() for arcs in found.values()]
    assert np.mean(costs[:SEEN]) + 0.3 < np.mean(costs[SEEN:]) < 10


def test_a_model_labelled_path_costs_what_the_teacher_holds_against_it(kaldi, mono):
    def best_costs(path, acoustic_scale):
        costs = kaldi.run(
            ["lattice-scale", f"--acoustic-scale={acoustic_scale}", f"ark:{path}", "ark:-"],
            ["lattice-1best", "ark:-", "ark:-"],
            ["lattice-scale", "--acoustic2lm-scale=1", "ark:-", "ark:-"],
            ["nbest-to-linear", "ark:-", "", "", "ark,t:-"],
        )
        return {key: float(cost) for key, cost in map(str.split, costs.splitlines())}

    lattices, labelled = lattices_of(kaldi, mono, 3), kaldi.scratch / "labelled"
    _, *kept = (teacher := best_costs(lattices, acoustic_scale=1 / 8))
    write_phone_lattices(kaldi, lattices, kept, mono.model, (8, 0), labelled)
    student = best_costs(labelled, acoustic_scale=0)  # as its numerators are made
    assert student == pytest.approx({key: teacher[key] for key in kept}, rel=1e-4)


def test_a_chunk_stores_each_utterance_s_numerator(made, mono, tmp_path):
    chunk = StoredChunk(tmp_path / "frames", tmp_path / "index")
    make_sequence_chunk({"features": mono.features}, "pdf", made.path, chunk)
    index = Index.load(chunk.index)
    assert index.sizes == {"pdf": read_transitions(made.hmm.model).size("pdf")}
    stored = gather_targets([chunk.frames], "lfmmi", index.spans()[[5, 2]])
    for number, arcs in zip([5, 2], stored, strict=True):
        assert np.array_equal(arcs, made.targets.by_utterance[index.ids[number]])


@pytest.mark.parametrize("subsampling", [3, 16])
def test_what_cannot_be_aligned_or_is_too_short_gets_no_numerator(kaldi, made, mono, subsampling):
    first, second = list(mono.transcripts.text)[:2]
    lattices = lattices_of(kaldi, mono, 2, **{first: " ".join([mono.transcripts.text[first]] * 20)})
    paths = chain.Lattices(lattices, mono.model)
    targets = chain.build_numerators(kaldi, paths, made.hmm, made.phone_lm, subsampling=subsampling)
    assert list(targets.by_utterance) == ([second] if subsampling == 3 else [])


def test_ctc_s_labels_decode_to_their_words_at_their_times(kaldi, mono):
    scratch, transcripts = kaldi.scratch, mono.transcripts
    hmm, grammar = (
        GmmFiles(scratch / "m", scratch / "t"),
        GrammarFiles(*map(scratch.joinpath, "abcd")),
    )
    ctc.build_hmm(kaldi, mono.phones, hmm)
    ctc.write_labels(mono.phones, transcripts, scratch / "labels", subsampling=3)
    targets, (key, _) = Targets.load(scratch / "labels"), next(read_ark(mono.features))
    assert targets.classes == read_transitions(hmm.model).size("pdf")
    estimate_lm(transcripts.text.values(), 2, scratch / "lm")
    vocabulary = Vocabulary(
        spellings={w: w for w in transcripts.lexicon}, lexicon=transcripts.lexicon
    )
    build_grammar(kaldi, mono.phones, vocabulary, scratch / "lm", None, grammar)
    compose_graph(kaldi, grammar.grammar, mono.phones, hmm.tree, hmm.model, scratch / "graph")
    spoken = [each for label in targets.by_utterance[key] for each in (label, label, 0)]
    path = [0] * 300 + spoken + [0] * 100
    write_ark(scratch / "scores", [(key, 200 * (np.eye(targets.classes, dtype="f")[path] - 1))])
    decode_scores(
        kaldi, Decode(), hmm.model, scratch / "graph", scratch / "scores", scratch / "lat"
    )
    aligner = WordAligner("lexicon", grammar.lexicon, hmm.model, frame_shift=0.03)
    found = timed_words(
        kaldi, scratch / "lat", (10, 0), False, aligner, read_symbols(grammar.words)
    )
    assert [word.text for word in found[key]] == transcripts.text[key].split()
    assert found[key][0].start == pytest.approx(9)
    assert found[key][-1].end == pytest.approx(9 + 0.03 * len(spoken), abs=0.04)
