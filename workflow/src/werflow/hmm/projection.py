"""LDA over spliced frames, and the MLLT that turns its axes to suit diagonal Gaussians."""

from pathlib import Path

from werflow.hmm.alignment import Part, in_order
from werflow.hmm.gmm import Trainer
from werflow.kaldi.ark import ScpEntry, copy_ark, read_matrix
from werflow.kaldi.programs import Command, Kaldi

SAMPLING = "--rand-prune=4.0"  # about one frame in four, by a generator that always starts alike


def _spliced(features: str, statics: int, context: int) -> list[Command]:
    """The commands that drop the deltas from features, and splice frames in their place."""
    sides = [f"--left-context={context}", f"--right-context={context}"]
    return [
        ["select-feats", f"0-{statics - 1}", features, "ark:-"],
        ["splice-feats", *sides, "ark:-", "ark:-"],
    ]


def _project(kaldi: Kaldi, features: str, transform: Path, context: int, target: Path) -> str:
    """Write the projected features, and return their read specifier."""
    transform = kaldi.plain(transform)
    statics = read_matrix(ScpEntry.parse(str(transform))).shape[1] // (2 * context + 1)
    apply = ["transform-feats", transform, "ark:-", f"ark:{target}"]
    kaldi.run(*_spliced(features, statics, context), apply)
    return f"ark:{target}"


def project(
    kaldi: Kaldi, features: Path, transform: Path, context: int, target: Path, rounded: bool
) -> None:
    """Write an archive's features, spliced and projected by LDA and MLLT."""
    _project(kaldi, f"ark:{features}", transform, context, plain := kaldi.folder() / "projected")
    copy_ark(plain, target, rounded)


class Projection:
    """Estimates `transform`, and keeps the trainer's parts projected by it."""

    def __init__(self, trainer: Trainer, transform: Path, context: int) -> None:
        self.trainer, self.transform, self.context = trainer, transform, context

    def _speech_posteriors(self, part: Part, model: Path) -> list[Command]:
        silence = self.trainer.phones.silence_list
        return [
            ["ali-to-post", part.ark("alignments"), "ark:-"],
            ["weight-silence-post", 0, silence, model, "ark:-", "ark:-"],
        ]

    def _apply(self, part: Part) -> None:
        source, target = part.original, part.folder / "projected"
        part.features = _project(self.trainer.kaldi, source, self.transform, self.context, target)

    def start(self, previous: Path, statics: int, dim: int) -> None:
        """LDA between the states of `previous`, which made the parts' alignments."""
        trainer, kaldi = self.trainer, self.trainer.kaldi

        def accumulate(part: Part) -> None:
            posteriors = part.folder / "posteriors"
            kaldi.run(*self._speech_posteriors(part, previous), stdout=posteriors)
            files = ["ark:-", in_order(f"ark:{posteriors}"), part.folder / "lda.acc"]
            spliced = _spliced(part.features, statics, self.context)
            kaldi.run(*spliced, ["acc-lda", SAMPLING, previous, *files])

        trainer.on_parts(accumulate)
        dim = min(dim, statics * (2 * self.context + 1), trainer.count("pdfs", previous) - 1)
        kaldi.run(["est-lda", f"--dim={dim}", self.transform, *trainer.gathered("lda.acc")])
        trainer.on_parts(self._apply)

    def rotate(self) -> None:
        """One MLLT update, of the transform and the model's means alike."""
        trainer, kaldi, model = self.trainer, self.trainer.kaldi, self.trainer.model

        def accumulate(part: Part) -> None:
            files = [model, part.features, in_order("ark:-"), part.folder / "mllt.acc"]
            kaldi.run(*self._speech_posteriors(part, model), ["gmm-acc-mllt", SAMPLING, *files])

        trainer.on_parts(accumulate)
        turn = kaldi.scratch / "mllt.mat"
        kaldi.run(["est-mllt", turn, *trainer.gathered("mllt.acc")])
        kaldi.run(["gmm-transform-means", turn, model, model])
        kaldi.run(["compose-transforms", turn, self.transform, self.transform])
        trainer.on_parts(self._apply)
