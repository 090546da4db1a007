"""Which files a user's shell command reads, as far as its text tells."""

import glob
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache

from werflow.common.errors import WerflowError
from werflow.common.files import read_lines
from werflow.corpus.audio import AUDIO_ENDINGS

LARGEST_LIST = 2**24  # bytes of a script or table that is searched for the names of files

_SYNTAX = re.compile(r"[\"'\\;&<>()$`]")
_SEPARATOR = re.compile(r"[|;&()]+|<\(")
_VARIABLE = re.compile(r"\$(\w+|\{[^}]*\})")
_ALTERNATIVES = re.compile(r"\{([^{}]*,[^{}]*)\}")
_ARGUMENT = re.compile(r"(?:-{0,2}[\w-]+=)?(?:(ark|scp|file)(?:,[a-z,]*)?:)?(.*)", re.S)
_POSITION = re.compile(r"(:[0-9]+)?(\[[0-9:, ]*\])?$")
_NAME = re.compile(r"[^\s\"'`|;&<>(),=:]+")
_QUOTED = re.compile(r"[\"']([^\"']+)(?=[\"'])")
_WRITTEN = re.compile(r">+\s*\S+")
_SYSTEM = ("/bin/", "/usr/bin/")
_PREFIXES = re.compile(r"env|nice|time|timeout|exec|command|stdbuf|-.*|\w+=.*|[0-9.]+s?")
_INTERPRETERS = re.compile(
    r"(ba|da|z|k)?sh|(python|perl|ruby)[0-9.]*|[gm]?awk|Rscript|node|java|praat|uv|conda"
    r"|xargs|find|parallel|make|eval|source|\.|for|while|if|curl|wget|ssh"
)


@dataclass(slots=True)
class Reads:
    """What a shell command reads, as far as its text shows."""

    files: list[str] = field(default_factory=list)
    """The files that it names: plainly, by a pattern, or in a table that it gives to Kaldi."""
    programs: list[str] = field(default_factory=list)
    """Where each is installed, or its bare name if it is not."""
    variables: list[str] = field(default_factory=list)
    """The words that the environment fills in, as filled in."""
    doubt: str = ""
    """Why it may read more, as the end of a sentence."""


def _words(command: str) -> list[str]:
    if _SYNTAX.search(command):  # seldom, and far slower
        lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
        lexer.whitespace_split, lexer.commenters = True, ""
        with suppress(ValueError):
            return list(lexer)
    return command.replace("|", " | ").split()


def matches(pattern: str) -> list[str]:
    """The files that a pattern of the shell's stands for, in its order."""
    if braces := _ALTERNATIVES.search(pattern):
        before, after = pattern[: braces.start()], pattern[braces.end() :]
        return [path for part in braces[1].split(",") for path in matches(before + part + after)]
    return sorted(filter(os.path.isfile, glob.glob(pattern, recursive=True)))


def _head(path: str) -> bytes:
    with suppress(OSError), open(path, "rb") as file:
        return file.read(256)
    return b"\0"


def _is_text(path: str) -> bool:
    if path.lower().endswith(AUDIO_ENDINGS):
        return False
    return b"\0" not in _head(path) and os.path.getsize(path) <= LARGEST_LIST


class Shell:
    """Works out what commands read. It caches by word, as a dataset's differ in a word or two."""

    def __init__(self) -> None:
        self._program, self._argument = cache(self._find_program), cache(self._find_argument)
        self._tables: set[str] = set()

    def reads(self, command: str, folder: str = "") -> Reads:
        """What a command reads. `folder` is where its relative paths start."""
        reads, before = Reads(), "|"
        for word in _words(command):
            part = None
            if before == "cd":
                folder = os.path.join(folder, os.path.expanduser(os.path.expandvars(word)))
            elif word == "|" or _SEPARATOR.fullmatch(word):
                word = "|"
            elif before == "|" and _PREFIXES.fullmatch(word):
                part, word = self._argument(word, folder), "|"
            elif before == "|":
                part = self._program(word, folder)
            elif ">" not in before[:2] and ">" not in word[:2]:
                part = self._argument(word, folder)
            before = word
            if part:
                _add(reads, part)
        return reads

    def _find_program(self, word: str, folder: str) -> Reads:
        name = os.path.expanduser(os.path.expandvars(word))
        path = os.path.join(folder, name) if "/" in name else shutil.which(name) or name
        reads = Reads(programs=[path], variables=[name] * (name != word))
        script = "/" in path and not path.startswith(_SYSTEM) and os.path.isfile(path)
        script = script and _is_text(path)
        if script or ("/" in name and os.path.isfile(path)):
            reads.files.append(path)
        if script or "$" in name or _INTERPRETERS.fullmatch(os.path.basename(name)):
            reads.doubt = f"runs {word}"
        return reads

    def _find_argument(self, word: str, folder: str) -> Reads | None:
        if "/dev/std" in word or "/dev/fd/" in word:  # while planning, these are the planner's
            return None
        if os.path.isfile(path := os.path.join(folder, word)):
            return Reads([path])
        if (filled := os.path.expandvars(word)) != word:
            reads = Reads(variables=[filled])
            _add(reads, self._specifier(filled, folder))
            return reads
        reads = self._specifier(word, folder)
        return reads if reads != Reads() else None

    def _specifier(self, word: str, folder: str) -> Reads:
        """A word such as --utt2spk=ark:FILE, or one of Kaldi's that holds a command."""
        match = _ARGUMENT.fullmatch(word)
        assert match
        kind, name = match[1], os.path.expanduser(match[2])
        path = os.path.join(folder, _POSITION.sub("", name))
        if os.path.isfile(path):
            return self._table(path, folder) if kind == "scp" else Reads([path])
        if "$" in name or "`" in name:
            reads = self.reads(re.sub("[$`]", " ", name), folder)
            reads.doubt = "leaves a word for the shell to work out"
        elif name.startswith("concat:"):  # FFmpeg's
            reads = self.reads(f"cat {name.removeprefix('concat:').replace('|', ' ')}", folder)
        elif files := re.search(r"[*?[{]", name) and matches(os.path.join(folder, name)):
            reads = Reads(files)
        elif name.strip() != "|" and re.search(r"[\s|]", name.strip()) and _words(name) != [name]:
            reads = self.reads(name, folder)
            reads.doubt = reads.doubt or ("takes a table from a command" if kind == "scp" else "")
        elif name == "concat" or "://" in name or ("/" in name and os.path.isdir(path)):
            reads = Reads(doubt=f"names {name}")
        else:
            reads = Reads()
        return reads

    def _table(self, path: str, folder: str) -> Reads:
        reads = Reads([path])
        if path not in self._tables:  # one that names itself
            self._tables.add(path)
            lines = (line.split(None, 1) for _, line in read_lines(path))
            for entry in {_POSITION.sub("", x[1].strip()): None for x in lines if x[1:]}:
                _add(reads, self._argument(entry, folder) or Reads())
            self._tables.remove(path)
        return reads


def _add(total: Reads, part: Reads) -> None:
    total.files += part.files
    total.programs += part.programs
    total.variables += part.variables
    total.doubt = total.doubt or part.doubt


def _names(path: str) -> Iterator[str]:
    with suppress(WerflowError):
        for _, line in read_lines(path, verbatim=True):
            if not line.lstrip().startswith("#"):
                line = _WRITTEN.sub("", line)
                yield from _NAME.findall(line) + _QUOTED.findall(line)


def _named_in(script: str, folder: str, patterns: bool) -> Iterator[str]:
    """The files that a script's text names. With `patterns`, audio/$1.wav is audio/*.wav."""
    beside = os.path.dirname(script)
    for name in dict.fromkeys(_names(script)):
        if patterns and re.search("[$*]", name) and re.match(r"[^$*]*\w/", name):
            yield from matches(os.path.join(folder, _VARIABLE.sub("*", name)))
        name = re.sub(r"^(\$\w+|\$\{\w+\})?/", "", name) if not os.path.isfile(name) else name
        places = [os.path.join(folder, name), os.path.join(beside, name)]
        places += [os.path.join(beside, f"{name}.py")] * script.endswith(".py")
        yield from filter(os.path.isfile, places)


def mentioned(files: list[str], folder: str, patterns: bool) -> list[str]:
    """A guess at what scripts and lists read: the files that they name, and so on down."""
    named, pending = dict[str, None](), list(files)
    seen = set(map(os.path.normpath, pending))
    while pending:
        if _is_text(script := pending.pop()):
            for path in map(os.path.normpath, _named_in(script, folder, patterns)):
                if not path.startswith((*_SYSTEM, "/dev/", "/proc/", "results/")):
                    named[path] = None
                    pending += [] if path in seen else [path]
                    seen.add(path)
    return sorted(named)
