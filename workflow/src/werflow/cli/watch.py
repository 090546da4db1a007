"""`werflow watch`."""

from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from werflow.common.errors import WerflowError


def watch(
    root: Annotated[Path, Argument(help="A folder with experiments at any depth.")] = Path(),
    tensorboard: Annotated[
        Path | None, Option(metavar="DIR", help="Write TensorBoard's event files here.")
    ] = None,
    visdom: Annotated[str | None, Option(metavar="URL", help="Draw on this Visdom server.")] = None,
    visdom_env: Annotated[
        str | None,
        Option(metavar="NAME", help="Visdom's environment.", show_default="werflow-ROOT"),
    ] = None,
    suffix: Annotated[str, Option(help="How the names of SPINN's binary files end.")] = ".metric",
    interval: Annotated[float, Option(metavar="SECONDS", help="The time between polls.")] = 1.0,
    once: Annotated[bool, Option("--once", help="Show what there is now, and exit.")] = False,
) -> None:
    """Follow the training curves under a folder: in the terminal, TensorBoard or Visdom."""
    from werflow.tools.watch import follow
    from werflow.tools.watch.tree import Tree

    if not 0 < interval <= 86400:
        raise WerflowError(f"--interval must be above 0 and at most 86400 seconds, not {interval}.")
    notices = follow.Notices()
    tree = Tree(root, suffix, notices.warn)
    with ExitStack() as stack:
        dashboards: list[follow.Dashboard] = []
        if visdom is not None:
            from werflow.tools.watch.visdom import Visdom

            environment = visdom_env or f"werflow-{tree.root.name}"
            dashboards.append(stack.enter_context(closing(Visdom(visdom, environment))))
        if tensorboard is not None:
            from werflow.tools.watch.tensorboard import TensorBoard

            dashboards.insert(0, stack.enter_context(closing(TensorBoard(tensorboard, root))))
        if once:
            follow.show_once(tree, dashboards, notices.say)
            return
        with suppress(KeyboardInterrupt):  # Ctrl-C is the ordinary way to stop
            if dashboards:
                follow.follow_in_dashboards(tree, dashboards, notices.say, interval)
            else:
                follow.follow_in_terminal(tree, notices, interval)
