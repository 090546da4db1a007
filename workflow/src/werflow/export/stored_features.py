"""The front end of a model that was trained on Kaldi's features, which each call must bring."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from werflow.common.errors import Problems, WerflowError, suggest
from werflow.corpus.datadir import read_table
from werflow.corpus.features import read_features
from werflow.corpus.inputs import InputSet
from werflow.decoding.adaptation import FmllrFrontEnd
from werflow.kaldi.ark import ScpEntry, read_checked
from werflow.kaldi.programs import Kaldi
from werflow_runtime.audio import Opener
from werflow_runtime.manifest import ExportManifest
from werflow_runtime.recogniser import FrontEnd, Recogniser
from werflow_runtime.rounding import Frames
from werflow_runtime.segments import Segment
from werflow_runtime.settings import Features


@dataclass(frozen=True)
class StoredFrontEnd:
    """A front end that reads each utterance's features from Kaldi's archives."""

    settings: Features
    kaldi: Kaldi
    matrices: Mapping[str, str] = field(default_factory=dict)
    """Each utterance's entry in an archive."""
    statistics: Mapping[str, str] = field(default_factory=dict)
    """The entry of each utterance's speaker in a `cmvn.scp`, if one is used."""
    pipe: str | None = None

    def __call__(self, segments: Sequence[Segment], open_audio: Opener) -> Iterator[Frames]:
        stored = [replace(segment, audio=self.matrices[segment.id]) for segment in segments]
        cmvn = {s.speaker: self.statistics[s.id] for s in segments if self.statistics}
        with self.kaldi.apart() as kaldi:
            yield from read_features(kaldi, stored, self.settings, cmvn=cmvn, pipe=self.pipe)


def _entries(scp: Path, keys: Iterable[str], problems: Problems) -> tuple[dict[str, str], set[int]]:
    """The keys' entries, and their matrices' widths. Each is read now, so that none fails later."""
    table, entries, widths = read_table(scp, problems), {}, set()
    for key in dict.fromkeys(keys):
        number, entries[key] = table.get(key, (0, ""))
        if not number:
            problems.error(f"{scp}: no line for {key!r}. Make this file again.", f"{scp} missing")
            continue
        with problems.collect(f"{scp}:{number}: {key!r}", str(scp)):
            widths.add(read_checked(ScpEntry.parse(entries[key])).shape[1])
    return entries, widths


@dataclass(frozen=True)
class Archives:
    """The user's scp file and pipe for each stream of Kaldi's features that needs one."""

    manifest: ExportManifest
    scp: Mapping[str, str | Path]
    pipe: Mapping[str, str]

    @property
    def streams(self) -> list[str]:
        return [
            n for n, stage in self.manifest.front_ends.items() if stage.features.type == "kaldi"
        ]

    def check(self) -> None:
        problems = Problems()
        for name in {*self.scp, *self.pipe}.difference(self.streams):
            hint = suggest(name, self.streams) if self.streams else ""
            problems.error(f"the model has no stream of Kaldi features named {name!r}.{hint}")
        for name, front_end in self.manifest.front_ends.items():
            for option, value in front_end.example or ():
                if value and name not in getattr(self, option):
                    problems.error(
                        f"stream {name!r} had the {option} `{value}` in the experiment. Pass the "
                        f"same for this data with --{option} {name}=..."
                    )
        problems.raise_errors()

    def _located(
        self, name: str, front_end: FrontEnd, given: InputSet, problems: Problems
    ) -> FrontEnd:
        """A stream's front end, reading one input's matrices."""
        if isinstance(front_end, FmllrFrontEnd):
            return replace(
                front_end, unadapted=self._located(name, front_end.unadapted, given, problems)
            )
        if not isinstance(front_end, StoredFrontEnd):
            return front_end
        folder, utterances = given.folder, given.segments
        if not folder or not (name in self.scp or (folder / "feats.scp").exists()):
            raise WerflowError(
                f"{folder or utterances[0].audio}: this model was trained on Kaldi's features, and "
                "cannot make them from audio. Give a data directory with a feats.scp made as in "
                "training."
            )
        scp = Path(self.scp.get(name, folder / "feats.scp")).expanduser()
        entries, widths = _entries(scp, (u.id for u in utterances), problems)
        front_end = replace(front_end, matrices=entries, pipe=self.pipe.get(name))
        custom = name in self.scp or name in self.pipe or self.manifest.front_ends[name].example
        path = folder / "cmvn.scp"
        if custom or front_end.settings.cmvn != "speaker" or not path.exists():
            return front_end
        cmvn, counted = _entries(path, (u.speaker for u in utterances), problems)
        if widths and counted - {width + 1 for width in widths}:
            raise WerflowError(
                f"{path} is for {max(counted) - 1} columns, but the features have {max(widths)}. "
                "Make it again, or delete it to have the means computed."
            )
        return replace(front_end, statistics={u.id: cmvn[u.speaker] for u in utterances})

    def attach(self, recogniser: Recogniser, given: InputSet, problems: Problems) -> Recogniser:
        """The recogniser, with the stored features of one input."""
        front_ends = recogniser.front_ends.items()
        located = {name: self._located(name, stage, given, problems) for name, stage in front_ends}
        return replace(recogniser, front_ends=located)
