"""`werflow why`."""

import typer

from werflow.cli.planned import ConfigFiles, planned


def why(context: typer.Context, configfile: ConfigFiles = None) -> None:
    """Say which rules a run would start, and what has changed for each."""
    from werflow.engine.records import Record
    from werflow.engine.staleness import Staleness
    from werflow.engine.why import explain

    plan, staleness = planned(context, configfile, fetch=False), Staleness()
    # Other results count once the user has asked for them.
    wanted = [step for step in plan.results if step.rule == "wer" or Record.read(step.record)]
    lines = list(explain(staleness.pending(wanted), staleness))
    staleness.save()
    print(*lines or ["Nothing is stale."], sep="\n")
