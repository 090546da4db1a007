"""Alignments as tiers of words and phones in a copy of the ELAN file that gave their turns."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from werflow.alignment.folder import TIERS
from werflow.alignment.results import Alignment
from werflow.corpus.tiers import speech_tiers
from werflow.corpus.transcripts import annotation_file, is_from_elan
from werflow.filling.elan import ElanEditor
from werflow_runtime.files import ANNOTATE, OutputFolder
from werflow_runtime.segments import Segment
from werflow_runtime.writers import file_name


class ElanCopies:
    """The ELAN files that `align` writes. Making it raises if one would replace somebody's work."""

    def __init__(self, utterances: Sequence[Segment], out: Path, force: bool) -> None:
        self._turns: dict[str, list[Segment]] = {}
        for turn in filter(is_from_elan, utterances):
            self._turns.setdefault(file_name(turn.recording_id, "eaf"), []).append(turn)
        self._sources = {name: str(annotation_file(some[0])) for name, some in self._turns.items()}
        self._folder = OutputFolder(out, ANNOTATE, force)
        self._folder.reserve(self._sources)

    def write(self, alignments: Mapping[str, Sequence[Alignment]], patterns: Sequence[str]) -> None:
        """Write each file. `alignments` has each turn's parts, and `patterns` chose its tier."""
        for name, turns in self._turns.items():
            editor = ElanEditor.open(Path(self._sources[name]))
            spoken = speech_tiers(editor.tiers(), patterns, editor.path)
            for position, tier in enumerate(tier for tier in spoken if tier.intervals):
                for unit in TIERS:
                    timed = [
                        (
                            turn.span,
                            [w for part in alignments[turn.id] for w in getattr(part, unit)],
                        )
                        for turn in turns
                        if turn.tier == position and turn.span
                    ]
                    if any(words for _, words in timed):
                        editor.add_parts(unit, tier.name, timed)
            self._folder.write({name: editor.text(self._folder.path / name)})
