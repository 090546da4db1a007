"""The loops that poll the experiments, and pass them to the terminal or to dashboards."""

import time
from collections.abc import Callable, Sequence
from typing import Protocol

from rich.console import Console, Group
from rich.live import Live
from rich.text import Text

from werflow.common.errors import Problems, WerflowError, counted
from werflow.tools.watch.curves import Mark, WatchedExperiment
from werflow.tools.watch.terminal import printable, render
from werflow.tools.watch.tree import Tree

WARNINGS_ON_SCREEN = 2


class Dashboard(Protocol):
    label: str

    def show(self, experiments: dict[str, WatchedExperiment]) -> None:
        """Make the dashboard hold exactly these points, or raise `WerflowError`."""

    def close(self) -> None: ...


class Notices:
    """Lines for the user on standard error, each warning only once."""

    def __init__(self) -> None:
        self.warnings: dict[str, None] = {}
        self.held_back = False
        self._console = Console(stderr=True, soft_wrap=True)

    def say(self, message: str) -> None:
        self._console.print(Text(printable(message)))

    def warn(self, message: str) -> None:
        if message not in self.warnings and not self.held_back:
            self.say(message)
        self.warnings[message] = None


def _print_table(experiments: dict[str, WatchedExperiment]) -> None:
    console = Console()
    ascii_only = console.options.ascii_only
    console.print(render(experiments, time.time(), console.width, ascii_only=ascii_only))


def follow_in_terminal(tree: Tree, notices: Notices, interval: float) -> None:
    console = Console()
    if console.is_terminal and not console.is_dumb_terminal:
        _redraw(tree, notices, console, interval)
    else:
        _print_changes(tree, interval)


def _redraw(tree: Tree, notices: Notices, console: Console, interval: float) -> None:
    earlier = len(notices.warnings)
    notices.held_back = True
    try:
        with Live(console=console, screen=True, auto_refresh=False) as live:
            while True:
                live.update(_screen(tree, notices, console), refresh=True)
                time.sleep(interval)
    finally:  # the screen is gone, and took its warnings along
        for message in list(notices.warnings)[earlier:]:
            notices.say(message)


def _screen(tree: Tree, notices: Notices, console: Console) -> Group:
    experiments = tree.poll()
    notes = [(message, "yellow") for message in list(notices.warnings)[-WARNINGS_ON_SCREEN:]]
    notes.append((f"Ctrl-C stops watching {tree.root}", "dim"))
    footer = [Text(printable(text), style, no_wrap=True, overflow="crop") for text, style in notes]
    room = console.height - len(footer)
    table = render(experiments, time.time(), console.width, room, console.options.ascii_only)
    return Group(table, *footer)


def _print_changes(tree: Tree, interval: float) -> None:
    """For a pipe or a log, where nothing can be redrawn."""
    printed: dict[str, list[Mark]] = {}
    if not tree.poll():
        _print_table({})
    while True:
        experiments = tree.poll()
        ends = {name: [c.end for c in e.curves.values()] for name, e in experiments.items()}
        if changed := {n: e for n, e in experiments.items() if ends[n] != printed.get(n)}:
            _print_table(changed)
        printed = ends
        time.sleep(interval)


def show_once(tree: Tree, dashboards: Sequence[Dashboard], say: Callable[[str], None]) -> None:
    experiments = tree.poll()
    if not dashboards:
        _print_table(experiments)
    problems = Problems()
    for dashboard in dashboards:
        with problems.collect():
            dashboard.show(experiments)
            say(_up_to_date(dashboard, experiments))
    problems.raise_errors()


def follow_in_dashboards(
    tree: Tree, dashboards: Sequence[Dashboard], say: Callable[[str], None], interval: float
) -> None:
    """Poll for ever. A dashboard that fails is tried again, and does not stop the others."""
    last_status: dict[str, str] = {}
    while True:
        experiments = tree.poll()
        for dashboard in dashboards:
            try:
                dashboard.show(experiments)
                status = _up_to_date(dashboard, experiments)
            except WerflowError as error:
                status = f"{error} Trying again until it works."
            if last_status.get(dashboard.label) != status:
                say(status)
                last_status[dashboard.label] = status
        time.sleep(interval)


def _up_to_date(dashboard: Dashboard, experiments: dict[str, WatchedExperiment]) -> str:
    return f"{dashboard.label}: up to date with {counted(len(experiments), 'experiment')}."
