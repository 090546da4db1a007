"""The public names of a werflow, and what they mean, as lists of facts that may only grow."""

import json
import os
import re
import sys
from unittest import mock

from release.folder import command, werflow
from werflow.config.load import resolve

# Typer chooses plain help when it is imported, so this takes a process of its own.
_HELP = """
import runpy, sys
for name in sys.argv[1:]:
    sys.argv = ["werflow", *name.split(), "--help"]
    try:
        runpy.run_module("werflow", run_name="__main__")
    except SystemExit:
        pass
"""


def _help_pages(checkout, *names):
    with mock.patch.dict(os.environ, TYPER_USE_RICH="0"):
        return command(checkout, sys.executable, "-c", _HELP, *names).split("Usage: ")[1:]


def _entries(page, heading):
    """Each entry under a heading of the help, as its first column and the rest."""
    section = page.partition(f"\n{heading}:\n")[2].partition("\n\n")[0]
    for entry in filter(None, re.split(r"^  (?=\S)", section, flags=re.M)):
        first, *rest = re.split(r"\s{2,}", entry.strip())
        yield first, " ".join(rest)


def _flag_facts(page):
    for usage, text in _entries(page, "Options"):
        flags = re.findall(r"(?<!\S)--?[a-z][\w-]*", usage)
        value = usage.rpartition(flags[-1])[2].strip()
        required = " (required)" * ("[required]" in text)
        yield from (f"{flag}{' VALUE' * bool(value)}{required}" for flag in flags)
        if default := re.search(r"\[default: ([^;\]]*)", text):
            yield f"{flags[0]} is {default[1]} by default"
        if "|" in value:
            yield from (f"{flags[0]} {choice}" for choice in value.strip("<>[]").split("|"))
    required = [text for _, text in _entries(page, "Arguments") if "[required]" in text]
    yield f"needs {len(required)} arguments"


def commands(checkout):
    names = ["", *(name for name, _ in _entries(_help_pages(checkout, "")[0], "Commands"))]
    pages = zip(names, _help_pages(checkout, *names), strict=True)
    return [f"{name} {fact}".strip() for name, page in pages for fact in _flag_facts(page)]


def config_keys(checkout):
    """From the manual's tables, which tests/config holds to the schema."""
    facts = []
    for section in (checkout / "config/README.md").read_text().split("\n### ")[1:]:
        prefix = re.match(r"(?:`(.*)`)?", section)[1]
        for key, default, meaning in re.findall(r"^\| `(\w+)` \| (.*?) \| (.*)", section, re.M):
            name = f"{prefix}.{key}" if prefix else key
            facts.append(name)
            if default != "required":
                facts.append(f"{name} is optional")
            if choices := re.match(r"One of (.*?)\. ", meaning):
                facts += [f"{name} may be {each}" for each in re.findall(r"`(.*?)`", choices[1])]
    return facts


def _listed(checkout):
    return werflow(checkout, "bench", "--list")


def benchmarks(checkout):
    return re.findall(r"^--benchmark ([a-z][\w.]*)", _listed(checkout), re.M)


def settings(tree, prefix=""):
    """A `dotted.key = value` for each leaf."""
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from settings(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key} = {json.dumps(value)}"


def filled_in(config):
    """By experiment, as wer.json has it. Short of training, no command prints this."""
    experiments = resolve(config).experiments.items()
    return {name: each.model_dump(mode="json", by_alias=True) for name, each in experiments}


def presets(checkout):
    facts = []
    for name in re.search(r"^Presets: (.*)", _listed(checkout), re.M)[1].split(", "):
        whole = filled_in({"datasets": {"train": "a", "dev": "b"}, "model": name})["default"]
        facts += settings({key: whole[key] for key in ("model", "train", "features")}, f"{name}: ")
    return facts


ALL = {read.__name__: read for read in (commands, config_keys, benchmarks, presets)}
