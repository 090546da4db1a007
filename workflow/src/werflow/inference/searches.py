"""The programs that search an export's graphs."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

from werflow.decoding.rescoring import rescoring_commands
from werflow.decoding.search import search_command
from werflow.hmm.fmllr import pass_command
from werflow.inference.exported import Export
from werflow.kaldi import install
from werflow.kaldi.programs import Command, Kaldi
from werflow.kaldi.resident import OUTPUT, Resident, Search, transient
from werflow.kaldi.transitions import read_transitions


class Searches(NamedTuple):
    decoding: Search
    """From the network's scores, with any rescoring."""
    adapting: Sequence[Search]
    """The GMM's two passes, for a model that reads fMLLR features."""


@contextmanager
def temporary_kaldi(threads: int) -> Iterator[Kaldi]:
    programs = install.locate(say=partial(print, file=sys.stderr))
    with tempfile.TemporaryDirectory(prefix="werflow-") as folder:
        yield Kaldi(programs, Path(folder), threads=threads)


def _decoding(kaldi: Kaldi, export: Export) -> list[Command]:
    settings, files = export.settings, (export["transitions"], export["graph"])
    search = search_command(kaldi, settings.decode, *files, OUTPUT)
    if not settings.rescore:
        return [search]
    return [search, *rescoring_commands(kaldi, export["old_lm"], export["new_lm"], OUTPUT)]


def _adapting(kaldi: Kaldi, export: Export) -> list[list[Command]]:
    model, graph = export.fmllr_gmm
    models = (export["unadapted"], model) if export.adapted else ()
    return [[pass_command(kaldi, each, graph)] for each in models]


def transient_searches(kaldi: Kaldi, export: Export) -> Searches:
    """They read their graphs for each batch, so that only one is in memory at a time."""
    passes = [transient(kaldi, commands) for commands in _adapting(kaldi, export)]
    return Searches(transient(kaldi, _decoding(kaldi, export)), passes)


def resident_searches(kaldi: Kaldi, export: Export, stack: ExitStack) -> Searches:
    """They run until `stack` is closed."""

    def started(commands: list[Command], columns: int) -> Search:
        resident = stack.enter_context(closing(Resident(kaldi, commands, columns)))
        resident.start()
        return resident

    states = read_transitions(export.fmllr_gmm[0]).size("pdf") if export.adapted else 0
    passes = [started(commands, states) for commands in _adapting(kaldi, export)]
    pdfs = read_transitions(export["transitions"]).size("pdf")
    return Searches(started(_decoding(kaldi, export), pdfs), passes)
