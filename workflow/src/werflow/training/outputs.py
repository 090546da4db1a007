"""Keeping a network's output for a whole set."""

from collections.abc import Sequence
from pathlib import Path

from werflow.kaldi.ark import ScpEntry, read_matrix, scan, write_ark


def save_output(parts: Sequence[str | Path], ark: Path, scp: Path, ark_name: str) -> None:
    """Join the chunks' archives in order of utterance. The scp calls the result `ark_name`."""
    entries = {key: ScpEntry(str(part), at) for part in parts for key, at, _ in scan(part)}
    offsets = write_ark(ark, ((key, read_matrix(entries[key])) for key in sorted(entries)))
    lines = (f"{key} {ark_name}:{offset}\n" for key, offset in offsets.items())
    scp.write_text("".join(lines), encoding="utf-8")
