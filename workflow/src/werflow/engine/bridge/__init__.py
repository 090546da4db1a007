"""The one package that touches Snakemake. It gives the rules all that they ask for."""

from typing import Any

from werflow.engine.bridge.node import OnNode
from werflow.engine.bridge.planned import Planned, Planner
from werflow.engine.bridge.rules import Bridge


def connect(workflow: Any, rules: Any, config: Any, planner: Planner) -> Bridge:
    """The bridge for this Snakemake: the one that the user started, or a node's."""
    if workflow.remote_exec:
        return OnNode(workflow, rules)
    return Planned(workflow, rules, config, planner)
