"""Finding a corpus in a tree, and writing Kaldi data directories."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import write_text
from werflow_runtime.segments import Segment

DEEPEST = 5


def children(folder: Path) -> dict[str, Path]:
    """A folder's entries by lower-case name: copies of old CD-ROMs come in either case."""
    names = sorted(os.listdir(folder)) if folder.is_dir() else []
    return {name.lower(): folder / name for name in names if not name.startswith((".", "__"))}


def find_root(source: Path, marks: Sequence[str], corpus: str) -> Path:
    """The topmost folder that holds the folders `marks`."""
    level = [source]
    for _ in range(DEEPEST):
        for folder in level:
            if children(folder).keys() >= set(marks):
                return folder
        level = [path for folder in level for path in children(folder).values() if path.is_dir()]
    raise WerflowError(f"this is not {corpus}: no folder in it holds {' and '.join(marks)}.")


def write_sets(folder: Path, sets: Mapping[str, Sequence[Segment]]) -> None:
    for name, utterances in sets.items():
        if not utterances:
            raise WerflowError(f"it has none of the {name} set's speakers. Use a complete copy.")
        ordered = sorted(utterances, key=lambda utterance: utterance.id)
        for file, field in [("wav.scp", "audio"), ("text", "text"), ("utt2spk", "speaker")]:
            lines = (f"{u.id} {getattr(u, field)}\n" for u in ordered)
            write_text(folder / "data" / name / file, "".join(lines))
