"""Exports."""

from werflow.plan.training import Training


def add_exports(experiments: dict[str, Training]) -> None:
    pass
