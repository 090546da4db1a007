"""fMLLR: an affine transform for each speaker, under which the GMM fits that speaker best."""

import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.hmm.alignment import align, compiled_part, in_order
from werflow.kaldi.programs import Command, Kaldi
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts

SCALE = 1 / 12
# A transform needs only roughly the right states, so these passes are far narrower than decoding.
SEARCH = (f"--acoustic-scale={SCALE}", "--beam=10", "--lattice-beam=4", "--max-active=2000")


class SatModel(NamedTuple):
    model: Path
    tree: Path
    unadapted: Path
    """The same Gaussians, for features that are not adapted yet: Kaldi's `final.alimdl`."""


class Speakers:
    """Some speakers' features, as they are under the latest estimate of their transforms.

    Kaldi leaves a speaker with under five seconds of speech unchanged.
    """

    def __init__(
        self, kaldi: Kaldi, folder: Path, features: str, speakers: Mapping[str, str], silence: str
    ) -> None:
        """`features` reads sorted keys, and `speakers` has each key's speaker."""
        self.kaldi, self.folder, self.silence = kaldi, folder, silence
        self.original = self.features = features
        members: dict[str, list[str]] = {}
        for key, speaker in speakers.items():
            members.setdefault(speaker, []).append(key)
        groups = list(enumerate(members.values()))
        spk2utt = "".join(f"{number} {' '.join(keys)}\n" for number, keys in groups)
        utt2spk = "".join(f"{key} {number}\n" for number, keys in groups for key in keys)
        (folder / "spk2utt").write_text(spk2utt, encoding="utf-8")
        (folder / "utt2spk").write_text(utt2spk, encoding="utf-8")

    @property
    def archive(self) -> Path:
        return self.folder / "adapted"

    def _update(
        self, posteriors: Sequence[Command], silence_weight: float, fitting: Path, model: Path
    ) -> None:
        """`fitting` shares a frame among Gaussians: it is the model of the features so far."""
        spk2utt, utt2spk, shares, transforms = (
            f"ark:{self.folder / name}" for name in ("spk2utt", "utt2spk", "gpost", "transforms")
        )
        self.kaldi.run(
            *posteriors,
            ["weight-silence-post", silence_weight, self.silence, fitting, "ark:-", "ark:-"],
            ["gmm-post-to-gpost", fitting, self.features, in_order("ark:-"), shares],
        )
        files = [model, self.original, shares, transforms]
        self.kaldi.run(["gmm-est-fmllr-gpost", f"--spk2utt={spk2utt}", *files])
        self.features = f"ark:{self.archive}"
        files = [transforms, self.original, self.features]
        self.kaldi.run(["transform-feats", f"--utt2spk={utt2spk}", *files])

    def follow(self, alignments: str, fitting: Path, model: Path) -> None:
        """Estimate from alignments to the true words."""
        self._update([["ali-to-post", alignments, "ark:-"]], 0, fitting, model)

    def guess(self, unadapted: Path, model: Path, graph: Path) -> None:
        """Estimate without transcripts, from what the GMM recognises."""
        for fitting in (unadapted, model):
            files = [fitting, graph, self.features, "ark:-"]
            posteriors: list[Command] = [
                ["gmm-latgen-faster", *SEARCH, "--allow-partial=true", *files],
                ["lattice-to-post", f"--acoustic-scale={SCALE}", "ark:-", "ark:-"],
            ]
            self._update(posteriors, 0.01, fitting, model)


def adapt_supervised(
    kaldi: Kaldi,
    phones: Phones,
    sat: SatModel,
    features: Path,
    speakers: Mapping[str, str],
    transcripts: Transcripts,
    target: Path,
) -> None:
    """Write a chunk's fMLLR features, from alignments to its transcripts."""
    part = compiled_part(kaldi, phones, transcripts, sat.tree, sat.model, features)
    adapted = Speakers(kaldi, kaldi.scratch, part.features, speakers, phones.silence_list)
    for fitting in (sat.unadapted, sat.model):
        align(kaldi, part, fitting)
        adapted.follow(part.ark("alignments"), fitting, sat.model)
        part.features = adapted.features
    shutil.move(adapted.archive, target)


def adapt_unsupervised(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    unadapted: Path,
    graph: Path,
    features: Path,
    speakers: Mapping[str, str],
    target: Path,
) -> None:
    """Write a chunk's fMLLR features, from two passes of recognition."""
    adapted = Speakers(kaldi, kaldi.scratch, f"ark:{features}", speakers, phones.silence_list)
    adapted.guess(*map(kaldi.plain, (unadapted, model, graph)))
    shutil.move(adapted.archive, target)
