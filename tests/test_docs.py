"""The manual's links lead somewhere, its configs are valid, and its commands and targets work."""

import contextlib
import json
import re
import shlex
import shutil
import signal
import subprocess
from collections import defaultdict
from typing import NamedTuple

import pytest
import typer
import yaml
from snakemake.cli import get_argument_parser
from typer.testing import CliRunner

from support import DEMO, ROOT, Project, read_table
from werflow.cli import app
from werflow.cli.import_cfg import split_overrides
from werflow.config.load import resolve
from werflow.config.merge import merge

MANUAL = [
    "README.md",
    "config/README.md",
    *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md")),
]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```\n", re.M | re.S)
SUBCOMMANDS = typer.main.get_command(app).commands
SETS = {"datasets": {name: {"dir": name} for name in ("train", "dev", "test")}}
pytestmark = pytest.mark.xdist_group("docs")


class Command(NamedTuple):
    words: list[str]
    stdout: str | None
    """The file after `>`."""
    config: dict
    """What the YAML above it, under the same heading, has the reader add to their config."""


def blocks(page, *languages):
    return [code for kind, code in FENCE.findall((ROOT / page).read_text()) if kind in languages]


def prose(page):
    return FENCE.sub("", (ROOT / page).read_text())


def commands(page):
    """The commands in a page's shell blocks. `scripts/run snakemake` counts as `werflow run`."""
    config = {}
    for match in re.finditer(rf"{FENCE.pattern}|^##+ ", (ROOT / page).read_text(), FENCE.flags):
        kind, code = match.groups()
        if kind is None:
            config = {}
        elif kind == "yaml":
            config = merge(config, yaml.safe_load(code))
        elif kind in ("sh", "bash", "console"):
            lines = re.findall(r"^\$ (.*)", code, re.M) or code.replace("\\\n", "").splitlines()
            for line in lines:
                line = re.sub(r"^([A-Z_]+=\S+ )?(scripts/run )?", "", line)
                words = shlex.split(re.sub(r"^snakemake ", "werflow run ", line), comments=True)
                if words[-2:-1] == [">"]:
                    yield Command(words[:-2], words[-1], config)
                elif words:
                    yield Command(words, None, config)


def snakemake_options(words):
    return get_argument_parser().parse_args(split_overrides(words)[1])


def execute(command):
    """Run a command in the current folder, and in this process if it can be."""
    program, *arguments = command.words
    if program != "werflow":
        subprocess.run(command.words, check=True)
    elif arguments[0] == "run":
        Project(".").werflow(*arguments, "--cores=1")
    else:
        result = CliRunner().invoke(app, arguments, catch_exceptions=False)
        assert result.exit_code == 0, result.output
        if command.stdout:
            (Project(".") / command.stdout).write_text(result.stdout)


@pytest.fixture(scope="module")
def tutorial(tmp_path_factory):
    """The working folder that the tutorial makes, with the files that other pages name."""
    init_demo, init_asr, cd, *_ = commands("docs/tutorial.md")
    with contextlib.chdir(folder := tmp_path_factory.mktemp("tutorial")):
        execute(init_demo)
        execute(init_asr)
    project = Project(folder / cd.words[1])
    shutil.copyfile(DEMO / "lexicon.txt", project / "lexicon.txt")
    (project / "novels.txt").write_text("please call the operator\n" * 20)
    return project


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_nowhere(link, source):
    path, _, anchor = link.partition("#")
    target = source.parent / path if path else source
    return not target.exists() or bool(anchor and anchor not in anchors(target))


@pytest.mark.parametrize("page", [*MANUAL, "CHANGELOG.md", "tests/release/README.md"])
def test_links_and_named_scripts_exist(page):
    links = re.findall(r"\]\((?!https?:)(.*?)\)", prose(page))
    assert [link for link in links if leads_nowhere(link, ROOT / page)] == []
    pattern = r"(?<![\w/.])(?:benchmarks|envs|scripts|tests)/[\w./-]*\w"
    named = re.findall(pattern, (ROOT / page).read_text())
    assert [path for path in named if not (ROOT / path).exists()] == []


def test_comments_point_to_pages_that_exist():
    folders = ("benchmarks", "config", "envs", "profiles", "runtime", "scripts", "workflow")
    files = [file for name in folders for file in (ROOT / name).rglob("*") if file.is_file()]
    text = "".join(file.read_text(errors="ignore") for file in files if file.suffix != ".pyc")
    links = re.findall(r"docs/\w+\.md(?:#[\w-]+)?", text)
    assert links
    assert [link for link in links if leads_nowhere(link, ROOT / "README.md")] == []


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", prose("README.md"), re.M)
    assert sorted(listed) == sorted([*MANUAL[1:], "CHANGELOG.md"])


@pytest.mark.parametrize("page", [page for page in MANUAL if blocks(page, "yaml")])
def test_configs_are_valid(page, tutorial):
    """A snippet is added to the config that `init` writes, unless it has its own sets."""
    for code in blocks(page, "yaml"):
        snippet = yaml.safe_load(code)
        if code.startswith("# site.yaml"):  # a Snakemake profile
            options = {
                option for a in get_argument_parser()._actions for option in a.option_strings
            }
            assert {f"--{key}" for key in snippet} <= options
        elif "datasets" in snippet:
            resolve(snippet | {"datasets": SETS["datasets"] | snippet["datasets"]})
        else:
            resolve(tutorial.config | snippet)


@pytest.mark.parametrize("page", MANUAL)
def test_commands_take_the_arguments_shown(page):
    for command in commands(page):
        program, *arguments = command.words[command.words[0] == "python" :]
        if program == "werflow":
            name, *arguments = arguments
            SUBCOMMANDS[name].make_context(name, [*arguments])
            if name == "run":
                snakemake_options(arguments)
        elif program.startswith(("benchmarks/", "scripts/")):
            source = (ROOT / program).read_text()
            options = [word for word in arguments if re.match(r"--\w", word)]
            assert [option for option in options if f'"{option}"' not in source] == []
    for name, arguments in re.findall(r"`werflow (\w[\w-]*)(.*?)`", prose(page)):
        known = {option for parameter in SUBCOMMANDS[name].params for option in parameter.opts}
        if name == "run":
            snakemake_options(shlex.split(arguments))
        else:
            assert set(re.findall(r"(?<!\S)--[\w-]+", arguments)) <= known


def targets_by_config():
    """The targets that the manual's commands, sentences and table name, by the config shown."""
    targets = defaultdict(set)
    for command in (command for page in MANUAL for command in commands(page)):
        if command.words[:2] == ["werflow", "run"]:
            for target in snakemake_options(command.words[2:]).targets:
                targets[json.dumps(command.config)].add(target)
    table = prose("docs/results.md").partition("### Targets")[2].partition("\n## ")[0]
    listed = re.findall(r"`(results/.*?)`", table.replace("NAME", "default").replace("SET", "dev"))
    assert listed
    listed += re.findall(r"`(results/default/.*?)`", "".join(map(prose, MANUAL)))
    targets[next(config for config in targets if "novels.txt" in config)].update(listed)
    return [(json.loads(config), sorted(names)) for config, names in targets.items()]


@pytest.mark.parametrize(("config", "targets"), targets_by_config())
def test_targets_can_be_made(config, targets, tutorial):
    (tutorial / "added.yaml").write_text(yaml.safe_dump(config))
    configs = "--configfile", "config/config.yaml", "added.yaml"
    jobs = tutorial.werflow("run", *targets, "-n", *configs).stdout
    assert [target for target in targets if target not in jobs] == []


def test_an_export_is_used_as_the_pages_show(project, monkeypatch):
    audio, text = read_table(project / "data/test/wav.scp"), read_table(project / "data/test/text")
    shutil.copyfile(DEMO / "audio/allison-call-fwd-on-busy.flac", project / "call.wav")
    for folder in ("more-calls", "interviews"):
        (project / folder).mkdir()
        for key in list(audio)[:2]:
            shutil.copy(project / audio[key], project / folder)
            (project / folder / f"{key}.txt").write_text(text[key])
    (project / "other.csv").write_text("id,text\n" + "".join(f"{k},{text[k]}\n" for k in text))
    monkeypatch.chdir(project.folder)
    monkeypatch.setattr(signal, "signal", lambda *_: None)  # the commands would take over SIGTERM

    for page in ("docs/production.md", "docs/alignment.md", "docs/scoring.md"):
        for command in commands(page):
            if "kaldi-model" not in command.words:
                execute(command)
        for code in blocks(page, "python"):
            exec(code, {})
    assert read_table("hyp.txt") == read_table("results/default/decode/test/hyp.txt")
    for pattern in ("subtitles/*.srt", "subtitles/*.TextGrid", "aligned/*.TextGrid"):
        assert len(list(project.folder.glob(pattern))) == 2
