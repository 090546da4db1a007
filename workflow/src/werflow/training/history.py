"""The validations so far, and what follows from them: the rates, the end, the best model."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from werflow.files import read_json, write_json

FORMAT = 1


@dataclass
class History:
    rows: list[dict[str, Any]] = field(default_factory=list)
    """Per validation: `epoch`, `chunk`, `train`, `rates`, `dev` by set, and the pooled `error`."""
    scales: dict[str, float] = field(default_factory=dict)
    """By how much halving has multiplied each network's rate."""
    stopped: bool = False

    @classmethod
    def load(cls, path: str | None) -> "History":
        values = read_json(path) if path else {}
        return cls(**{key: value for key, value in values.items() if key != "format"})

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **asdict(self)})

    @property
    def ranking(self) -> list[int]:
        """Row numbers, from the lowest dev frame error up."""
        return sorted(range(len(self.rows)), key=lambda number: self.rows[number]["error"])

    def add(
        self, row: dict[str, Any], halving: Mapping[str, Sequence[float]], patience: int | None
    ) -> None:
        """`halving` has the factor and the threshold of each network whose rate adapts."""
        sets = row["dev"].values()
        error = sum(s["error"] * s["frames"] for s in sets) / sum(s["frames"] for s in sets)
        for name, (factor, threshold) in halving.items() if self.rows else ():
            if self.rows[-1]["error"] - error < threshold * error:
                self.scales[name] = self.scales.get(name, 1.0) * factor
        self.rows.append(row | {"error": error})
        self.stopped = bool(patience and len(self.rows) - 1 - self.ranking[0] >= patience)
