"""What the network's stages need of an HMM, whether it is the user's or trained here."""

from dataclasses import dataclass
from typing import Any, Protocol

from werflow.plan.jobs import Given, Output
from werflow.plan.sets import Chunk

File = Output | Given


@dataclass(frozen=True)
class Graph:
    model: File
    graph: File
    words: File
    lexicon: File | None
    """Pronunciations as numbers, which word times need."""
    vocabulary: str
    """Equal where two graphs give words the same numbers."""
    lm: File | None = None
    """Its G, if that is known."""

    @property
    def search(self) -> dict[str, File]:
        return {"model": self.model, "graph": self.graph}


class Hmm(Protocol):
    def check(self) -> None:
        """Report every fault in the user's files."""

    def alignments(self, chunk: Chunk, label: str) -> dict[str, Any]:
        """The `alignments` and `model` that give a chunk's labels."""

    def graph(self, name: str, label: str | None) -> Graph:
        """The graph for a set, and for an output that predicts `label`."""
