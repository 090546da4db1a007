"""What a release's manual shows: the names, as lists of facts that may only grow, and configs."""

import os
import re
import sys
from unittest import mock

import yaml

from release.folder import command
from werflow import WerflowError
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


def accepts(config):
    """Whether a config, or the part of one that a page shows, is valid."""
    sets = {name: {"dir": name} for name in ("train", "dev", "test")}
    try:
        resolve(config | {"datasets": sets | config.get("datasets", {})})
    except WerflowError:
        return False
    return True


def configs(checkout):
    """The manual's YAML examples that stand on their own, and a config for each preset."""
    pages = [checkout / "README.md", checkout / "config/README.md", *checkout.glob("docs/*.md")]
    manual = "".join(page.read_text() for page in sorted(pages))
    examples = list(map(yaml.safe_load, re.findall(r"^```yaml\n(.*?)^```", manual, re.M | re.S)))
    for word in sorted(set(re.findall(r"`(\w+)`", manual))):
        examples += [{"model": word}, {"model": word, "encoder": "name"}]
    return list(filter(accepts, examples))


NAMES = {read.__name__: read for read in (commands, config_keys)}
