"""What a sequence objective needs: its HMM, its graphs, and each utterance's target."""

from dataclasses import replace

from werflow.alignment.fitting import fitting_parts
from werflow.common.files import read_json, write_json
from werflow.common.screen import screen
from werflow.common.spreadsheet import csv_text
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job, Result, Step, Unkeyed, Value
from werflow.hmm import chain, ctc
from werflow.hmm.graph import compose_graph, with_untied_transitions
from werflow.hmm.stages import GmmFiles
from werflow.kaldi.ark import headers
from werflow.kaldi.vectors import read_vectors
from werflow.lang.phones import Phones
from werflow.steps.base import KaldiStep, kaldi
from werflow.steps.features import ChunkAlignments
from werflow.steps.gmm import Gmm
from werflow.steps.lang import Graph
from werflow.steps.segments import ChunkSegments
from werflow.steps.words import ChunkText
from werflow.training.left_out import LeftOut, left_out


class AlignLattices(KaldiStep):
    """The last GMM's likely paths through each transcript of a chunk.

    An utterance that the beam loses gets its one best path, of which only parts may fit.
    """

    features: File
    transcripts: ChunkText
    gmm: Gmm
    phones: Phones

    class Outputs(Files):
        lattices: File
        parts: File

    def run(self, out: Outputs, job: Job) -> None:
        programs, features, gmm = kaldi(job), self.features.path, self.gmm.files()
        text, lattices = self.transcripts.read(), job.scratch / "narrow.lat"
        chain.align_lattices(programs, self.phones, text, gmm, features, lattices)
        lost, rest = chain.align_the_rest(programs, self.phones, text, gmm, features, lattices)
        parts = fitting_parts(gmm.model, self.phones, features, rest)
        fitting = {key: path for key, path in read_vectors(rest) if parts[key]}
        chain.add_linear_lattices(programs, lattices, fitting, out.lattices.path)
        write_json(out.parts.path, {key: parts.get(key, []) for key in lost})


class RealignLattices(KaldiStep):
    """A network's likely paths through each transcript of a chunk."""

    scores: File
    transcripts: ChunkText
    hmm: Gmm
    phones: Phones

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        text, hmm, scores = self.transcripts.read(), self.hmm.files(), self.scores.path
        chain.align_lattices(
            kaldi(job), self.phones, text, hmm, scores, out.lattices.path, by_network=True
        )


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
    stops_early: bool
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
            stops_early=self.stops_early,
            subsampling=self.subsampling,
        )
        screen.say(f"Chain tree: {pdfs} pdfs")


class ModelLattices(Value):
    """A chunk's lattices, and the model whose transition ids they have."""

    archive: File
    model: File


class Denominator(KaldiStep):
    """LF-MMI's graph of all phone sequences, from an n-gram of the training lattices."""

    lattices: list[ModelLattices]
    hmm: Gmm
    lm_states: int
    silence: int | None
    """The number of the silence phone, unless the tree is the user's."""

    class Outputs(Files):
        graph: File
        phone_lm: File

    def run(self, out: Outputs, job: Job) -> None:
        lattices = [chain.Lattices(each.archive.path, each.model.path) for each in self.lattices]
        files = chain.DenominatorFiles(out.graph.path, out.phone_lm.path)
        chain.build_denominator(
            kaldi(job),
            lattices,
            self.hmm.files(),
            files,
            histories=self.lm_states,
            silence=self.silence,
        )


class Timing(Value):
    """The features that numerators are for, where their lattices have another speed or rate."""

    features: File
    step: int
    """The 10 ms frames that a row spans."""

    def frames(self) -> dict[str, int]:
        return {header.key: header.rows * self.step for header in headers(self.features.path)}


class Numerators(KaldiStep):
    """LF-MMI's graph of each utterance of a chunk."""

    lattices: ModelLattices
    parts: File | None
    timing: Timing | None
    teacher_share: float = 0
    hmm: Gmm
    phone_lm: File
    subsampling: int

    class Outputs(Files):
        targets: File

    def run(self, out: Outputs, job: Job) -> None:
        frames = self.timing.frames() if self.timing else None
        archive, model = self.lattices.archive.path, self.lattices.model.path
        lattices = chain.Lattices(archive, model, frames, self.teacher_share)
        targets = chain.build_numerators(
            kaldi(job), lattices, self.hmm.files(), self.phone_lm.path, subsampling=self.subsampling
        )
        replace(targets, parts=read_json(self.parts.path) if self.parts else {}).save(
            out.targets.path
        )


class SupervisedChunk(Value):
    """A training chunk, with its features and the parts that fit of its doubtful utterances."""

    segments: ChunkSegments
    transcripts: ChunkText
    features: File
    parts: File


class ListLeftOut(Result):
    """The training speech whose transcripts do not fit, for the user to correct."""

    sets: dict[str, list[SupervisedChunk]]
    frame_shift: float

    class Outputs(Files):
        table: File

    def run(self, out: Outputs, job: Job) -> None:
        rows, total = list[LeftOut](), 0.0
        for name, chunks in self.sets.items():
            for chunk in chunks:
                seconds = {h.key: h.rows * self.frame_shift for h in headers(chunk.features.path)}
                text, parts = chunk.transcripts.read().text, read_json(chunk.parts.path)
                rows += left_out(name, chunk.segments.read(), seconds, text, parts)
                total += sum(seconds.values())
        out.table.path.write_text(csv_text([LeftOut._fields, *sorted(rows)]), "utf-8", newline="")
        if lost := sum(row.end - row.start for row in rows):
            screen.say(
                f"{self.at['system']}: training leaves out {lost / 60:.1f} of {total / 60:.1f} "
                f"minutes, where transcripts do not fit. {job.destinations['table']} lists them."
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
        programs, grammar, tree = kaldi(job), self.grammar.path, self.gmm.tree.path
        model, target = with_untied_transitions(programs, self.gmm.model.path), out.graph.path
        compose_graph(programs, grammar, self.phones, tree, model, target, self.self_loop_scale)
