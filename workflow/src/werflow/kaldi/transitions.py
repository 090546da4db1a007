"""The transition model at the head of a `final.mdl`: what each transition id means."""

import hashlib
import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from werflow.common.errors import WerflowError
from werflow.common.files import reading

Topology = dict[int, list[list[int]]]
"""For each phone and state, the states that its transitions lead to."""
Tuples = list[tuple[int, int, int, int]]
"""Phone, state, forward pdf and self-loop pdf."""

_HEAD_BYTES = 2**26  # an nnet3 model follows its transition model with hundreds of megabytes


@dataclass(frozen=True)
class Transitions:
    """The pdf and phone of each transition id, and whether it is a self-loop. Ids start at 1."""

    pdf: NDArray[np.int32]
    phone: NDArray[np.int32]
    self_loop: NDArray[np.bool_]
    chain: bool
    starts_phone: NDArray[np.bool_]
    """Whether it is a phone's first, in a graph whose self-loops come after other transitions."""

    def labels(self, unit: str) -> NDArray[np.int32]:
        return self.pdf if unit == "pdf" else self.phone

    def size(self, unit: str) -> int:
        return int(self.labels(unit).max()) + 1

    @property
    def digest(self) -> str:
        """A digest of the HMM alone, which ignores Gaussians and transition probabilities."""
        return hashlib.sha256(np.stack([self.pdf, self.phone, self.self_loop]).data).hexdigest()


class _Binary:
    """A cursor over Kaldi's binary tokens and integers."""

    def __init__(self, data: bytes, position: int) -> None:
        self.data, self.position = data, position

    def token(self) -> bytes:
        end = self.data.index(b" ", self.position)
        token, self.position = self.data[self.position : end], end + 1
        return token

    def integer(self) -> int:
        size, value = struct.unpack_from("<bi", self.data, self.position)
        if size != 4:
            raise ValueError
        self.position += 5
        return int(value)

    def vector(self) -> list[int]:
        count = self.integer()
        values = struct.unpack_from(f"<{count}i", self.data, self.position)
        self.position += 4 * count
        return list(values)

    def state(self, pdf_classes: int) -> list[int]:
        self.position += 5 * pdf_classes
        targets = []
        for _ in range(self.integer()):
            targets.append(self.integer())
            self.position += 1 + self.data[self.position]  # the probability
        return targets


def _parse_binary(data: bytes) -> tuple[Topology, Tuples]:
    reader = _Binary(data, 2)
    if (reader.token(), reader.token()) != (b"<TransitionModel>", b"<Topology>"):
        raise ValueError
    phones, entry_of = reader.vector(), reader.vector()
    count, pdf_classes = reader.integer(), 1
    if count == -1:
        count, pdf_classes = reader.integer(), 2
    entries = [[reader.state(pdf_classes) for _ in range(reader.integer())] for _ in range(count)]
    reader.token()
    width = {b"<Triples>": 3, b"<Tuples>": 4}[reader.token()]
    rows = [[reader.integer() for _ in range(width)] for _ in range(reader.integer())]
    return {p: entries[entry_of[p]] for p in phones}, [(*row[:3], row[-1]) for row in rows]  # type: ignore[misc]


def _parse_text(data: bytes) -> tuple[Topology, Tuples]:
    match = re.match(rb"\s*<TransitionModel>(.*?)<(Triples|Tuples)>(.*?)</", data, re.S)
    if not match:
        raise ValueError
    topology: Topology = {}
    for entry in match[1].split(b"<ForPhones>")[1:]:
        phones, _, body = entry.partition(b"</ForPhones>")
        states = [
            [int(target) for target in re.findall(rb"<Transition>\s+(\d+)", state)]
            for state in body.split(b"<State>")[1:]
        ]
        topology |= dict.fromkeys(map(int, phones.split()), states)
    rows = np.array(match[3].split()[1:], int).reshape(-1, 3 if match[2] == b"Triples" else 4)
    return topology, [tuple(row) for row in rows[:, [0, 1, 2, -1]].tolist()]


def read_transitions(path: str | Path) -> Transitions:
    with reading(path) as stream:
        data = stream.read(_HEAD_BYTES)
    try:
        topology, tuples = (_parse_binary if data.startswith(b"\0B") else _parse_text)(data)
        rows = [
            (loop_pdf if target == state else pdf, phone, target == state, state == 0)
            for phone, state, pdf, loop_pdf in tuples
            for target in topology[phone][state]
        ]
        table = np.array([(0, 0, False, False), rows[0], *rows[1:]], np.int32)
    except (ValueError, LookupError, OverflowError, struct.error):
        raise WerflowError(f"{path}: not a Kaldi model, or cut short. Copy it again.") from None
    chain = any(pdf != loop_pdf for _, _, pdf, loop_pdf in tuples)
    loops, first_states = table[:, 2:].T.astype(bool)
    return Transitions(table[:, 0].copy(), table[:, 1].copy(), loops, chain, first_states & ~loops)
