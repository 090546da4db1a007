"""Lattices on disk. They are gzipped, to a sixth, as most of their bytes are alignments."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from werflow.common.files import gzipping, reading
from werflow.kaldi.programs import Kaldi


@contextmanager
def packing(kaldi: Kaldi, target: Path) -> Iterator[Path]:
    """A file for Kaldi to write, which is then gzipped into `target`."""
    yield (plain := kaldi.folder() / "made.lat")
    with open(plain, "rb") as source, gzipping(target, 3) as packed:
        shutil.copyfileobj(source, packed)


def unpacked(kaldi: Kaldi, *chunks: str | Path) -> Path:
    """The gzipped chunks' lattices as one plain archive, for Kaldi to read."""
    with open(whole := kaldi.folder() / "all.lat", "wb") as target:
        for chunk in chunks:
            with reading(chunk) as source:
                shutil.copyfileobj(source, target)
    return whole


def join_lattices(kaldi: Kaldi, chunks: Sequence[Path], target: Path) -> None:
    """One gzipped archive, sorted by utterance as Kaldi's scripts expect."""
    indexed, scp = kaldi.scratch / "indexed.lat", kaldi.scratch / "lat.scp"
    with packing(kaldi, target) as joined:
        joined.touch()
        if (whole := unpacked(kaldi, *chunks)).stat().st_size:
            kaldi.run(["lattice-copy", f"ark:{whole}", f"ark,scp:{indexed},{scp}"])
            scp.write_bytes(b"".join(sorted(scp.read_bytes().splitlines(keepends=True))))
            kaldi.run(["lattice-copy", f"scp:{scp}", f"ark:{joined}"])
