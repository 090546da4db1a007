"""Joining the lattices of a set's chunks."""

import gzip
import shutil
from collections.abc import Sequence
from pathlib import Path

from werflow.kaldi.ark import concatenate
from werflow.kaldi.programs import Kaldi


def join_lattices(kaldi: Kaldi, chunks: Sequence[Path], target: Path) -> None:
    """One gzipped archive, sorted by utterance as Kaldi's scripts expect."""
    joined, indexed, scp = (kaldi.scratch / name for name in ("all.lat", "indexed.lat", "lat.scp"))
    if concatenate(chunks, joined).stat().st_size:
        kaldi.run(["lattice-copy", f"ark:{joined}", f"ark,scp:{indexed},{scp}"])
        scp.write_bytes(b"".join(sorted(scp.read_bytes().splitlines(keepends=True))))
        kaldi.run(["lattice-copy", f"scp:{scp}", f"ark:{joined}"])
    # With no name and no time in its header, the same lattices give the same bytes.
    with (
        open(joined, "rb") as source,
        open(target, "wb") as stream,
        gzip.GzipFile("", "wb", 4, stream, mtime=0) as packed,
    ):
        shutil.copyfileobj(source, packed)
