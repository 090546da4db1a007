"""What counts as a change to a dataset's `wav.scp` commands, or to its pipe."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.audio import Address
from werflow.corpus.shell import Reads, Shell, matches, mentioned
from werflow.engine.digests import FileCache, digest_file, digest_lines


@dataclass(slots=True)
class Command:
    """One `wav.scp` command or pipe, with what it reads."""

    digest: str
    """A digest of its text and its files' content, so that moving them changes nothing."""
    files: Sequence[str]
    """The files that it names."""
    programs: Sequence[str]


@dataclass(frozen=True)
class Commands:
    """A dataset's commands, by their text."""

    by_text: dict[str, Command]
    declared: Sequence[str]
    """The files under `reads`."""


def _declared(patterns: Sequence[str]) -> list[str]:
    files: list[str] = []
    for pattern in map(os.path.expanduser, patterns):
        inside = os.path.join(pattern, "**") if os.path.isdir(pattern) else pattern
        if not (paths := [pattern] if os.path.isfile(pattern) else matches(inside)):
            raise WerflowError(
                f"reads: no file is named {pattern}. Relative paths start at the working folder."
            )
        files += (path for path in paths if "__pycache__" not in path)
    return files


def _digests(files: Iterable[str], name: str, facts: FileCache) -> dict[str, str]:
    """Each file's digest. One that cannot be read counts by its error, as its command will fail."""
    paths = list(dict.fromkeys(files))
    rows = facts.get_each("bytes", name, paths, lambda path: [digest_file(path)])
    return {
        path: str(row) if isinstance(row, WerflowError) else row[0]
        for path, row in zip(paths, rows, strict=True)
    }


def _command(text: str, reads: Reads, digests: dict[str, str], unnamed: str) -> Command:
    files = list(dict.fromkeys(reads.files))
    for path in sorted(files, key=len, reverse=True):
        text = text.replace(path, digests[path])
    lines = [text, *reads.variables, *map(digests.__getitem__, files), unnamed]
    return Command(digest_lines(lines), files, reads.programs)


def survey_commands(
    places: dict[str, str],
    declared: Sequence[str] | None,
    facts: FileCache,
    problems: Problems,
    *,
    name: str,
    folder: str = "",
) -> Commands:
    """Digest each command with the files that it reads.

    `places` says where each command is written. `declared` is the dataset's `reads`.
    """
    shell = Shell()
    reads = {text: shell.reads(Address.parse(text).source) for text in places}
    doubtful = [text for text, command in reads.items() if command.doubt]
    if doubtful and declared is None:
        problems.warn(
            f"{places[doubtful[0]]}: the command {reads[doubtful[0]].doubt}, so which files it "
            "reads cannot be known, and a change to one may go unnoticed. Give them in the "
            "dataset's `reads: [FILE, FOLDER or PATTERN]`, or say with `reads: []` that it names "
            "them all."
        )
    scripts = list(dict.fromkeys(chain.from_iterable(reads[text].files for text in doubtful)))
    given = _declared(declared or ()) if places else []
    unnamed = [*given, *mentioned(scripts, folder, patterns=declared is None)]
    digests = _digests(chain(unnamed, *(command.files for command in reads.values())), name, facts)
    # A script may look these up by name, so two that swap names are a change.
    common = digest_lines(f"{os.path.basename(path)} {digests[path]}" for path in unnamed)
    by_text = {text: _command(text, named, digests, common) for text, named in reads.items()}
    return Commands(by_text, given)
