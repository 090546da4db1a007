"""Training GMM-HMMs by Viterbi re-estimation: monophones from a flat start, then tied triphones."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.hmm.alignment import WIDEST_BEAM, GraphCompiler, Part, align, in_order, realign
from werflow.kaldi.programs import Kaldi
from werflow.lang.phones import Phones

GROWING_SHARE = 0.75  # of the iterations, over which Gaussians are added


def _write_rows(path: Path, rows: Iterable[Sequence[object]]) -> Path:
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return path


@dataclass
class Trainer:
    """Runs Kaldi's GMM training programs on the parts, for one stage.

    The parts, not the threads, fix the order of sums, so the threads change no bit.
    """

    kaldi: Kaldi
    phones: Phones
    compiler: GraphCompiler
    parts: list[Part]
    model: Path
    tree: Path

    def _topology(self) -> Path:
        (path := self.kaldi.scratch / "topo").write_text(self.phones.topology())
        return path

    def on_parts(self, work: Callable[[Part], object]) -> None:
        self.kaldi.map(work, self.parts)

    def gathered(self, name: str) -> list[Path]:
        """The file of this name in each part's folder."""
        return [part.folder / name for part in self.parts]

    def summed(self) -> Path:
        """A file with the sum of the parts' GMM statistics."""
        total = self.kaldi.scratch / "total.acc"
        self.kaldi.run(["gmm-sum-accs", total, *self.gathered("gmm.acc")])
        return total

    def count(self, what: str, model: Path | None = None) -> int:
        """A figure from `gmm-info`, such as the number of `pdfs` or `gaussians`."""
        lines = self.kaldi.run(["gmm-info", model or self.model]).splitlines()
        return next(int(line.split()[-1]) for line in lines if what in line)

    def start_flat(self, dim: int, sample: str) -> None:
        """Monophones that all have the mean and variance of `sample`, on even alignments."""
        kaldi = self.kaldi
        shared = _write_rows(kaldi.scratch / "sets.int", self.phones.families())
        options = [f"--shared-phones={shared}", f"--train-feats={sample}"]
        kaldi.run(["gmm-init-mono", *options, self._topology(), dim, self.model, self.tree])

        def divide_evenly(part: Part) -> None:
            self.compiler.compile(part, self.tree, self.model)
            files = [part.ark("graphs"), in_order(part.features), part.ark("alignments")]
            kaldi.run(["align-equal-compiled", *files])

        self.on_parts(divide_evenly)

    def align_with(self, model: Path, tree: Path) -> None:
        """Align by the previous stage, also the speech that it fits badly and this must learn."""

        def work(part: Part) -> None:
            self.compiler.compile(part, tree, model)
            align(self.kaldi, part, model, retry_beam=WIDEST_BEAM)

        self.on_parts(work)

    def _questions(self, statistics: Path, topology: Path) -> Path:
        kaldi, scratch = self.kaldi, self.kaldi.scratch
        families = _write_rows(scratch / "sets.int", self.phones.families())
        clusters = kaldi.run(["cluster-phones", statistics, families, "-"]).splitlines()
        rows: list[Sequence[object]] = [
            *(line.split() for line in clusters),
            *self.phones.questions(),
        ]
        listed, compiled = _write_rows(scratch / "questions.int", rows), scratch / "questions.qst"
        kaldi.run(["compile-questions", topology, listed, compiled])
        return compiled

    def start_tied(self, previous: Path, leaves: int) -> None:
        """Grow a tree from the parts' alignments, which `previous` made, and carry those over."""
        kaldi, scratch, topology = self.kaldi, self.kaldi.scratch, self._topology()
        plain = f"--ci-phones={self.phones.silence_list}"

        def accumulate(part: Part) -> None:
            alignments, target = part.ark("alignments"), part.folder / "tree.acc"
            kaldi.run(["acc-tree-stats", plain, previous, part.features, alignments, target])

        self.on_parts(accumulate)
        statistics = scratch / "tree.acc"
        kaldi.run(["sum-tree-stats", statistics, *self.gathered("tree.acc")])
        families = self.phones.families()
        roots = _write_rows(scratch / "roots.int", (["shared split", *ids] for ids in families))
        questions = self._questions(statistics, topology)
        # A root for each family is there from the start; with no room to split, Kaldi fails.
        options = [f"--max-leaves={max(leaves, 3 * len(families))}", "--cluster-thresh=-1"]
        kaldi.run(["build-tree", *options, statistics, roots, questions, topology, self.tree])
        kaldi.run(["gmm-init-model", self.tree, statistics, topology, self.model])

        def convert(part: Part) -> None:
            old = (part.folder / "alignments").rename(part.folder / "old")
            new = part.ark("alignments")
            kaldi.run(["convert-ali", previous, self.model, self.tree, f"ark:{old}", new])
            self.compiler.compile(part, self.tree, self.model)

        self.on_parts(convert)

    def reestimate(
        self,
        iterations: int,
        gaussians: int,
        realigns: Callable[[int], bool],
        before: Callable[[int], None],
        aligner: Callable[[Kaldi, Part, Path], None] = realign,
    ) -> None:
        """Run Viterbi training, adding Gaussians until there are `gaussians`.

        `before` is called with each iteration's number, from 1, once its alignments stand.
        """
        kaldi, initial = self.kaldi, self.count("gaussians")
        steps = max(math.floor(GROWING_SHARE * iterations), 1)
        for iteration in range(1, iterations + 1):
            if realigns(iteration):
                self.on_parts(lambda part: aligner(kaldi, part, self.model))
            before(iteration)
            self.on_parts(self._accumulate)
            size = initial + max(gaussians - initial, 0) * min(iteration - 1, steps) // steps
            # From a flat start, rare phones would otherwise never be estimated at all.
            least = f"--min-gaussian-occupancy={3 if iteration == 1 else 10}"
            options = [f"--mix-up={size}", "--power=0.25", least]
            kaldi.run(["gmm-est", *options, self.model, self.summed(), self.model])

    def write_unadapted(self, target: Path) -> None:
        """Write the alignment model: the same Gaussians, moved to fit the unadapted features."""

        def accumulate(part: Part) -> None:
            files = [part.features, part.original, in_order("ark:-"), part.folder / "gmm.acc"]
            self.kaldi.run(
                ["ali-to-post", part.ark("alignments"), "ark:-"],
                ["gmm-acc-stats-twofeats", self.model, *files],
            )

        self.on_parts(accumulate)
        keep = "--remove-low-count-gaussians=false"
        self.kaldi.run(["gmm-est", keep, self.model, self.summed(), target])

    def _accumulate(self, part: Part) -> None:
        files = [part.features, in_order(part.ark("alignments")), part.folder / "gmm.acc"]
        self.kaldi.run(["gmm-acc-stats-ali", self.model, *files])
