"""fMLLR: an affine transform for each speaker, under which the GMM fits that speaker best."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.hmm.alignment import Part, align, compiled_parts, in_order, split
from werflow.kaldi.ark import concatenate, count_frames, read_ark
from werflow.kaldi.gaussians import scored
from werflow.kaldi.programs import Command, Kaldi
from werflow.kaldi.resident import OUTPUT, Search, transient
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts
from werflow.screen import with_progress

SCALE = 1 / 12
# A transform needs only roughly the right states, so these passes are far narrower than decoding.
SEARCH = (f"--acoustic-scale={SCALE}", "--beam=10", "--lattice-beam=4", "--max-active=2000")


class SatModel(NamedTuple):
    model: Path
    tree: Path
    unadapted: Path
    """The same Gaussians, for features that are not adapted yet: Kaldi's `final.alimdl`."""


class Speakers:
    """Keeps some parts' features under the latest estimate of their speakers' transforms.

    A speaker may be in many parts. Kaldi leaves one with under five seconds of speech unchanged.
    """

    def __init__(
        self, kaldi: Kaldi, parts: Sequence[Part], speakers: Mapping[str, str], silence: str
    ) -> None:
        self.kaldi, self.parts, self.silence = kaldi, parts, silence
        self.folder = kaldi.folder()
        members: dict[str, list[str]] = {}
        for key, speaker in speakers.items():
            members.setdefault(speaker, []).append(key)
        groups = list(enumerate(members.values()))
        utt2spk = "".join(f"{key} {number}\n" for number, keys in groups for key in keys)
        (self.folder / "utt2spk").write_text(utt2spk, encoding="utf-8")
        self._shares = [self.folder / f"spk2utt{n}" for n in range(min(kaldi.threads, len(groups)))]
        for first, path in enumerate(self._shares):
            own = groups[first :: len(self._shares)]
            path.write_text("".join(f"{n} {' '.join(keys)}\n" for n, keys in own), "utf-8")
        concatenate([part.scp for part in parts], self.folder / "original.scp")

    def _estimate(self, spk2utt: Path, model: Path) -> Path:
        tables = (f"scp:{self.folder / name}.scp" for name in ("original", "gpost"))
        target = spk2utt.with_suffix(".transforms")
        self.kaldi.run(
            ["gmm-est-fmllr-gpost", f"--spk2utt=ark:{spk2utt}", model, *tables, f"ark:{target}"]
        )
        return target

    def _apply(self, part: Part) -> None:
        utt2spk, transforms = (f"ark:{self.folder / name}" for name in ("utt2spk", "transforms"))
        part.features = part.ark("adapted")
        files = [transforms, part.original, part.features]
        self.kaldi.run(["transform-feats", f"--utt2spk={utt2spk}", *files])

    def _update(
        self,
        posteriors: Callable[[Part], Sequence[Command]],
        silence_weight: float,
        fitting: Path,
        model: Path,
    ) -> None:
        """`fitting` shares a frame among Gaussians: it is the model of the features so far."""
        kaldi = self.kaldi

        def share_frames(part: Part) -> Path:
            ark, scp = part.folder / "gpost", part.folder / "gpost.scp"
            files = [fitting, part.features, in_order("ark:-"), f"ark,scp:{ark},{scp}"]
            kaldi.run(
                *posteriors(part),
                ["weight-silence-post", silence_weight, self.silence, fitting, "ark:-", "ark:-"],
                ["gmm-post-to-gpost", *files],
            )
            return scp

        concatenate(kaldi.map(share_frames, self.parts), self.folder / "gpost.scp")
        transforms = kaldi.map(lambda share: self._estimate(share, model), self._shares)
        concatenate(transforms, self.folder / "transforms")
        kaldi.map(self._apply, self.parts)

    def follow(self, fitting: Path, model: Path) -> None:
        """Estimate from the parts' alignments to the true words."""
        self._update(lambda p: [["ali-to-post", p.ark("alignments"), "ark:-"]], 0, fitting, model)

    def guess(self, fitting: Path, model: Path) -> None:
        """Estimate without transcripts, from the parts' lattices, which `fitting` made."""
        command = ["lattice-to-post", f"--acoustic-scale={SCALE}"]
        self._update(lambda part: [[*command, part.ark("lattices"), "ark:-"]], 0.01, fitting, model)

    def save(self, target: Path) -> None:
        concatenate([part.folder / "adapted" for part in self.parts], target)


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
    parts = compiled_parts(kaldi, phones, transcripts, sat.tree, sat.model, features)
    adapted = Speakers(kaldi, parts, speakers, phones.silence_list)
    kaldi.map(lambda part: align(kaldi, part, sat.unadapted), parts)
    adapted.follow(sat.unadapted, sat.model)
    adapted.save(target)


def pass_command(kaldi: Kaldi, model: Path, graph: Path) -> Command:
    options = [*SEARCH, "--allow-partial=true", f"--num-threads={kaldi.threads}"]
    files = [kaldi.plain(model), kaldi.plain(graph), "ark:-", OUTPUT]
    return ["latgen-faster-mapped-parallel", *options, *files]


def adapt_unsupervised(
    kaldi: Kaldi,
    phones: Phones,
    model: Path,
    unadapted: Path,
    graph: Path | Sequence[Search],
    features: Path,
    speakers: Mapping[str, str],
    target: Path,
) -> None:
    """Write a chunk's fMLLR features, from two passes of recognition.

    In place of the `graph` may stand each pass's `pass_command`, running already.
    """
    (whole,) = split(kaldi, features, 1)
    adapted = Speakers(kaldi, [whole], speakers, phones.silence_list)
    models, frames = (unadapted, model), count_frames(features)
    if isinstance(graph, Path):
        graph = [transient(kaldi, [pass_command(kaldi, each, graph)]) for each in models]
    passes = zip(graph, models, (features, whole.folder / "adapted"), strict=True)
    for number, (search, fitting, source) in enumerate(passes, 1):
        speech = with_progress(f"Adapting, pass {number}/2", read_ark(source), frames)
        search(scored(fitting, speech), whole.folder / "lattices")
        adapted.guess(kaldi.plain(fitting), kaldi.plain(model))
    adapted.save(target)
