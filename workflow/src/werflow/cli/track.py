"""`werflow track`."""

import signal
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from werflow.common.errors import WerflowError
from werflow.common.machine import usable_cpus
from werflow.common.signals import handling


def track(
    repo: Annotated[str, Argument(help="A git URL or path.")],
    branch: Annotated[str, Option(help="The branch to follow.")] = "main",
    workdir: Annotated[Path, Option(help="Where the history and the trees are kept.")] = Path("."),
    sha: Annotated[
        str | None, Option(metavar="A,B", help="Run these commits, even if they were run before.")
    ] = None,
    merges_only: Annotated[bool, Option("--merges-only", help="Skip other commits.")] = False,
    bisect: Annotated[
        bool, Option("--bisect", help="Find the first bad commit where some were skipped.")
    ] = False,
    command: Annotated[
        str | None, Option(help="A shell command that writes %WER lines, in place of the workflow.")
    ] = None,
    wer_file: Annotated[
        Path, Option(help="Where the %WER lines are; failing that, in the command's output.")
    ] = Path("results/wer.txt"),
    share: Annotated[
        bool | None,
        Option(help="Pass results/ from commit to commit. Default: only without --command."),
    ] = None,
    link: Annotated[
        list[str] | None,
        Option(metavar="PATH=SOURCE", help="Link data from outside git into each tree."),
    ] = None,
    restore: Annotated[
        Path | None, Option(help="A checkpoint for the next commit that runs, used once.")
    ] = None,
    margin: Annotated[
        float, Option(help="WER points that make a regression where there are no hypotheses.")
    ] = 0.5,
    cores: Annotated[int | None, Option(min=1, help="For the workflow. Default: all.")] = None,
    timeout: Annotated[float | None, Option(help="Seconds after which a commit fails.")] = None,
    github: Annotated[
        str | None,
        Option(metavar="OWNER/NAME", help="Where to post statuses, if REPO is not on github.com."),
    ] = None,
) -> None:
    """Measure the WER of a branch's new commits. This runs the repository's code.

    Exits with 3 after a regression, and otherwise with 4 after a commit that failed.
    """
    from werflow.tools.track import tracker
    from werflow.tools.track.options import TrackOptions, parse_links

    shas = (sha or "").replace(",", " ").split()
    if sha is not None and not shas:
        raise WerflowError("--sha is empty. Name commits, as in --sha 1a2b3c4,5d6e7f8.")
    options = TrackOptions(
        repo=repo,
        branch=branch,
        workdir=workdir,
        cores=cores or len(usable_cpus()),
        shas=shas,
        merges_only=merges_only,
        bisect=bisect,
        command=command,
        share=not command if share is None else share,
        wer_file=wer_file,
        links=parse_links(link or []),
        restore=restore,
        margin=margin,
        timeout=timeout,
        github=github,
    )
    with handling([signal.SIGTERM], signal.default_int_handler):  # stop the command gently
        status = tracker.track(options, typer.echo)

    if status:
        raise typer.Exit(status)
