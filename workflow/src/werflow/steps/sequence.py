"""What a sequence objective needs: its HMM, its graphs, and each utterance's target."""

from werflow.common.screen import screen
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job, Step, Unkeyed, Value
from werflow.hmm import chain, ctc
from werflow.hmm.graph import compose_graph
from werflow.hmm.stages import GmmFiles
from werflow.lang.phones import Phones
from werflow.steps.base import KaldiStep, kaldi, paths
from werflow.steps.features import ChunkAlignments
from werflow.steps.gmm import Gmm
from werflow.steps.lang import Graph
from werflow.steps.words import ChunkText


class AlignLattices(KaldiStep):
    """The last GMM's likely paths through each transcript of a chunk."""

    features: File
    transcripts: ChunkText
    gmm: Gmm
    phones: Phones

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        text, gmm = self.transcripts.read(), self.gmm.files()
        features, target = self.features.path, out.lattices.path
        chain.align_lattices(kaldi(job), self.phones, text, gmm, features, target)


class LinearLattices(KaldiStep):
    """A Kaldi experiment's alignments, as lattices of one path."""

    alignments: ChunkAlignments

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        given = self.alignments.labels("pdf").transition_ids()
        chain.linear_lattices(kaldi(job), given, out.lattices.path)


class ChunkLattices(Value):
    """A chunk's features, and the lattices of their alignments."""

    features: File
    lattices: File


class ChainTree(KaldiStep):
    """A left-biphone tree for the chain topology, and its transition model."""

    chunks: list[ChunkLattices]
    gmm: File
    phones: Phones
    leaves: int
    subsampling: int
    threads: Unkeyed[int] = 16

    class Outputs(Files):
        model: File
        tree: File

    def run(self, out: Outputs, job: Job) -> None:
        pdfs = chain.build_tree(
            kaldi(job),
            self.phones,
            self.gmm.path,
            [chain.LatticeChunk(c.features.path, c.lattices.path) for c in self.chunks],
            GmmFiles(out.model.path, out.tree.path),
            leaves=self.leaves,
            subsampling=self.subsampling,
        )
        screen.say(f"Chain tree: {pdfs} pdfs")


class Denominator(KaldiStep):
    """LF-MMI's graph of all phone sequences, from an n-gram of the training lattices."""

    lattices: list[File]
    gmm: File
    hmm: Gmm
    lm_states: int
    silence: int | None
    """The number of the silence phone, unless the tree is the user's."""

    class Outputs(Files):
        graph: File
        phone_lm: File

    def run(self, out: Outputs, job: Job) -> None:
        gmm, lattices, hmm = self.gmm.path, paths(self.lattices), self.hmm.files()
        files = chain.DenominatorFiles(out.graph.path, out.phone_lm.path)
        chain.build_denominator(
            kaldi(job), gmm, lattices, hmm, files, histories=self.lm_states, silence=self.silence
        )


class Numerators(KaldiStep):
    """LF-MMI's graph of each utterance of a chunk."""

    lattices: File
    gmm: File
    hmm: Gmm
    phone_lm: File
    subsampling: int

    class Outputs(Files):
        targets: File

    def run(self, out: Outputs, job: Job) -> None:
        gmm, lattices, hmm = self.gmm.path, self.lattices.path, self.hmm.files()
        phone_lm, target = self.phone_lm.path, out.targets.path
        chain.build_numerators(
            kaldi(job), gmm, lattices, hmm, phone_lm, target, subsampling=self.subsampling
        )


class CtcHmm(KaldiStep):
    """CTC's labels and blank as a Kaldi tree and transition model."""

    phones: Phones

    class Outputs(Files):
        model: File
        tree: File

    def run(self, out: Outputs, job: Job) -> None:
        ctc.build_hmm(kaldi(job), self.phones, GmmFiles(out.model.path, out.tree.path))


class CtcLabels(Step):
    """The phones or letters of each utterance of a chunk."""

    transcripts: ChunkText
    phones: Phones
    subsampling: int

    class Outputs(Files):
        targets: File

    def run(self, out: Outputs, job: Job) -> None:
        transcripts = self.transcripts.read()
        ctc.write_labels(self.phones, transcripts, out.targets.path, subsampling=self.subsampling)


class SequenceGraph(Graph):
    """HCLG for the chain or CTC HMM."""

    self_loop_scale: float

    def run(self, out: Graph.Outputs, job: Job) -> None:
        grammar, tree, model = self.grammar.path, self.gmm.tree.path, self.gmm.model.path
        target = out.graph.path
        compose_graph(kaldi(job), grammar, self.phones, tree, model, target, self.self_loop_scale)
