"""The validations so far, and what follows from them: the rates, the end, the best model."""

from pathlib import Path

from pydantic import BaseModel, Field

from werflow.common.files import read_json, write_json
from werflow.config.epoch import Steering
from werflow.config.model import DevMetric

FORMAT = 1


class Measures(BaseModel, frozen=True):
    """The mean loss and error over `frames` frames."""

    loss: float
    error: float
    frames: int


class TrainingMeasures(Measures, frozen=True):
    seconds: float


class Validation(BaseModel, frozen=True):
    """One validation: the measures on each dev set, and of training since the last."""

    epoch: int
    chunk: int
    train: TrainingMeasures
    """The training measures since the validation before."""
    rates: dict[str, float]
    dev: dict[str, Measures]
    judged_by: DevMetric = "error"

    @property
    def metric(self) -> float:
        """The loss or error over all dev sets, by which training is steered. Lower is better.

        Where none of dev could be aligned, training's own stands in.
        """
        sets = [*self.dev.values()] or [self.train]
        total = sum(getattr(dev, self.judged_by) * dev.frames for dev in sets)
        return total / sum(dev.frames for dev in sets)


class History(BaseModel):
    """A training's validations so far, and the halving and stopping that follow from them."""

    rows: list[Validation] = Field(default_factory=list)
    scales: dict[str, float] = Field(default_factory=dict)
    """By how much halving has multiplied each network's rate."""
    stopped: bool = False

    @classmethod
    def load(cls, path: str | Path | None) -> "History":
        return cls.model_validate(read_json(path)) if path else cls()

    def save(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **self.model_dump()})

    @property
    def ranking(self) -> list[int]:
        """Row numbers, from the best dev metric to the worst."""
        return sorted(range(len(self.rows)), key=lambda number: self.rows[number].metric)

    def add(self, row: Validation, steering: Steering) -> None:
        for name, halving in steering.halving.items() if self.rows else ():
            if self.rows[-1].metric - row.metric < halving.threshold * abs(row.metric):
                self.scales[name] = self.scales.get(name, 1.0) * halving.factor
        self.rows.append(row)
        since_best = len(self.rows) - 1 - self.ranking[0]
        self.stopped = bool(steering.patience and since_best >= steering.patience)


class Position(BaseModel, frozen=True):
    """How far a checkpoint's training has come: `progress` in its header."""

    epoch: int
    chunk: int
    sums: dict[str, float]
    """`loss`, `error`, `frames` and `seconds`, since the last validation."""
    rates: list[tuple[str, float]]
    """Each network's rate. Pairs, since a header's keys are sorted and their order matters."""

    def validated(self, dev: dict[str, Measures], judged_by: DevMetric = "error") -> Validation:
        means = {key: self.sums[key] / self.sums["frames"] for key in ("loss", "error")}
        train = TrainingMeasures.model_validate(self.sums | means)
        return Validation(
            epoch=self.epoch,
            chunk=self.chunk,
            train=train,
            rates=dict(self.rates),
            dev=dev,
            judged_by=judged_by,
        )
