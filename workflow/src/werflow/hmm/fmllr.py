"""fMLLR: an affine transform for each speaker, under which the GMM fits that speaker best."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from werflow.common.screen import with_progress
from werflow.hmm.alignment import WIDEST_BEAM, Part, align, compiled_parts, in_order, split
from werflow.hmm.parts import spread
from werflow.kaldi.ark import concatenate, copy_ark, count_frames, headers, read_ark, write_ark
from werflow.kaldi.gaussians import scored
from werflow.kaldi.programs import Command, Kaldi
from werflow.kaldi.resident import OUTPUT, Decoder
from werflow.lang.phones import Phones
from werflow.lang.words import Transcripts

SCALE = 1 / 12
# A transform needs only roughly the right states, so these passes are far narrower than decoding.
SEARCH = (f"--acoustic-scale={SCALE}", "--beam=10", "--lattice-beam=4", "--max-active=2000")
ENOUGH_FRAMES = 12_000  # two minutes of a speaker: seven frames for each value of a transform


class SatModel(NamedTuple):
    """The files of a speaker-adaptive GMM."""

    model: Path
    tree: Path
    unadapted: Path
    """The same Gaussians, for features that are not adapted yet: Kaldi's `final.alimdl`."""


def _members(speakers: Mapping[str, str]) -> list[list[str]]:
    members: dict[str, list[str]] = {}
    for key, speaker in speakers.items():
        members.setdefault(speaker, []).append(key)
    return list(members.values())


def sample(speakers: Mapping[str, str], frames: Mapping[str, int]) -> set[str]:
    """The utterances that transforms are estimated from. More would only take longer."""
    groups = _members({key: speakers[key] for key in frames})
    return {key for keys in groups for key in spread(keys, ENOUGH_FRAMES, frames.__getitem__)}


def _sample_archive(kaldi: Kaldi, features: Path, speakers: Mapping[str, str]) -> Path:
    chosen = sample(speakers, {header.key: header.rows for header in headers(features)})
    archive = kaldi.folder() / "sample"
    write_ark(archive, (entry for entry in read_ark(features) if entry[0] in chosen))
    return archive


class FmllrEstimator:
    """Estimates speakers' fMLLR transforms, and keeps some parts' features adapted by them.

    A speaker may be in many parts. Kaldi leaves one with under five seconds of speech unchanged.
    """

    def __init__(
        self,
        kaldi: Kaldi,
        parts: Sequence[Part],
        speakers: Mapping[str, str],
        silence: str,
        sampled: Collection[str] | None = None,
    ) -> None:
        """The estimates are from the utterances in `sampled`: by default, all that the
        parts have.
        """
        sampled = sampled or {key for part in parts for key in part.keys}
        self.kaldi, self.parts, self.silence = kaldi, parts, silence
        self.folder = kaldi.folder()
        groups = list(enumerate(_members(speakers)))
        utt2spk = "".join(f"{key} {number}\n" for number, keys in groups for key in keys)
        (self.folder / "utt2spk").write_text(utt2spk, encoding="utf-8")
        groups = [(n, kept) for n, keys in groups if (kept := [k for k in keys if k in sampled])]
        self._shares = [self.folder / f"spk2utt{n}" for n in range(min(kaldi.threads, len(groups)))]
        for first, path in enumerate(self._shares):
            share = groups[first :: len(self._shares)]
            path.write_text("".join(f"{n} {' '.join(keys)}\n" for n, keys in share), "utf-8")
        concatenate([part.scp for part in parts], self.folder / "original.scp")

    def _estimate(self, spk2utt: Path, model: Path) -> Path:
        tables = (f"scp:{self.folder / name}.scp" for name in ("original", "gpost"))
        target = spk2utt.with_suffix(".transforms")
        self.kaldi.run(
            ["gmm-est-fmllr-gpost", f"--spk2utt=ark:{spk2utt}", model, *tables, f"ark:{target}"]
        )
        return target

    def transform(self, source: str, target: str) -> None:
        """Adapt any of the speakers' utterances, from one Kaldi specifier to another."""
        utt2spk, transforms = (f"ark:{self.folder / name}" for name in ("utt2spk", "transforms"))
        self.kaldi.run(["transform-feats", f"--utt2spk={utt2spk}", transforms, source, target])

    def write(self, features: Path, target: Path, rounded: bool = False) -> None:
        """Adapt an archive of the speakers' utterances."""
        self.transform(f"ark:{self.kaldi.plain(features)}", f"ark:{self.folder}/adapted")
        copy_ark(self.folder / "adapted", target, rounded)

    def _apply(self, part: Part) -> None:
        part.features = part.ark("adapted")
        self.transform(part.original, part.features)

    def _update(
        self,
        posteriors: Callable[[Part], Sequence[Command]],
        silence_weight: float,
        fitting: Path,
        model: Path,
    ) -> None:
        """Re-estimate and apply the transforms. `fitting` is the model of the features so far."""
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

    def from_alignments(self, fitting: Path, model: Path) -> None:
        """Estimate from the parts' alignments to the true words."""
        self._update(lambda p: [["ali-to-post", p.ark("alignments"), "ark:-"]], 0, fitting, model)

    def from_lattices(self, fitting: Path, model: Path) -> None:
        """Estimate without transcripts, from the parts' lattices, which `fitting` made."""
        command = ["lattice-to-post", f"--acoustic-scale={SCALE}"]
        self._update(lambda part: [[*command, part.ark("lattices"), "ark:-"]], 0.01, fitting, model)


def adapt_supervised(
    kaldi: Kaldi,
    phones: Phones,
    sat: SatModel,
    features: Path,
    speakers: Mapping[str, str],
    transcripts: Transcripts,
    target: Path,
    rounded: bool,
) -> None:
    """Write a chunk's fMLLR features, from alignments to its transcripts."""
    sampled = _sample_archive(kaldi, features, speakers)
    parts = compiled_parts(kaldi, phones, transcripts, sat.tree, sat.model, sampled)
    estimator = FmllrEstimator(kaldi, parts, speakers, phones.silence_list)
    kaldi.map(lambda part: align(kaldi, part, sat.unadapted, retry_beam=WIDEST_BEAM), parts)
    estimator.from_alignments(sat.unadapted, sat.model)
    estimator.write(features, target, rounded)


def pass_command(kaldi: Kaldi, model: Path, graph: Path) -> Command:
    """The command of one narrow decoding pass, whose lattices fMLLR is estimated from."""
    options = [*SEARCH, "--allow-partial=true", f"--num-threads={kaldi.threads}"]
    files = [kaldi.plain(model), kaldi.plain(graph), "ark:-", OUTPUT]
    return ["latgen-faster-mapped-parallel", *options, *files]


class RecognitionPass(NamedTuple):
    """One decoding pass of unsupervised fMLLR."""

    gmm: Path
    decoder: Decoder
    """Runs that GMM's `pass_command`."""


def adapt_unsupervised(
    kaldi: Kaldi,
    silence: str,
    passes: Sequence[RecognitionPass],
    features: Path,
    speakers: Mapping[str, str],
    target: Path,
    rounded: bool,
) -> None:
    """Write fMLLR features from two passes: the alignment model's, and then the SAT model's."""
    sampled = _sample_archive(kaldi, features, speakers)
    (whole,) = split(kaldi, sampled, 1)
    estimator, frames = FmllrEstimator(kaldi, [whole], speakers, silence), count_frames(sampled)
    sources = (sampled, whole.folder / "adapted")
    for number, ((gmm, decoder), source) in enumerate(zip(passes, sources, strict=True), 1):
        speech = with_progress(f"Adapting, pass {number}/2", read_ark(source), frames)
        decoder(scored(gmm, speech), whole.folder / "lattices")
        estimator.from_lattices(kaldi.plain(gmm), kaldi.plain(passes[-1].gmm))
    estimator.write(features, target, rounded)
