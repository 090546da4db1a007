"""Speaker-adaptive training: a GMM of features that each speaker's fMLLR has been applied to."""

from pathlib import Path

from werflow.hmm.alignment import Part, in_order
from werflow.hmm.fmllr import Speakers
from werflow.hmm.gmm import Trainer


class Adaptation:
    """Keeps the trainer's parts adapted. No speaker may be in two parts."""

    def __init__(self, trainer: Trainer) -> None:
        self.trainer, silence = trainer, trainer.phones.silence_list
        self._speakers = {
            part.folder: Speakers(trainer.kaldi, part.folder, part.features, part.speakers, silence)
            for part in trainer.parts
        }

    def update(self, model: Path) -> None:
        def work(part: Part) -> None:
            speakers = self._speakers[part.folder]
            speakers.follow(part.ark("alignments"), model, model)
            part.features = speakers.features

        self.trainer.each(work)

    def write_unadapted(self, target: Path) -> None:
        """The same Gaussians, moved to fit unadapted features: where a new speaker starts."""
        trainer, kaldi = self.trainer, self.trainer.kaldi

        def accumulate(part: Part) -> None:
            original = in_order(self._speakers[part.folder].original)
            files = [part.features, original, in_order("ark:-"), part.folder / "gmm.acc"]
            kaldi.run(
                ["ali-to-post", part.ark("alignments"), "ark:-"],
                ["gmm-acc-stats-twofeats", trainer.model, *files],
            )

        trainer.each(accumulate)
        keep = "--remove-low-count-gaussians=false"
        kaldi.run(["gmm-est", keep, trainer.model, trainer.summed(), target])
