"""`werflow run`."""

import os
import re
import sys
from contextlib import chdir
from importlib.util import find_spec
from itertools import pairwise, takewhile
from pathlib import Path

import platformdirs
import typer

from werflow.cli.bundle import ROOT
from werflow.cli.import_cfg import split_overrides, yaml_files
from werflow.common.errors import WerflowError

# On a cluster, this machine's cores would be the limit of every job.
_GIVES_CORES = re.compile(r"--(cores|jobs|profile)(=.*)?|-[a-zA-Z]*[cj](\d*|all)")
_EXECUTORS = ("slurm", "cluster-generic")
_CONFIG_SUFFIXES = (".yaml", ".yml", ".json", ".cfg")


def _is_config(argument: str) -> bool:
    """Whether a word after `--configfile FILE` is a second config, rather than a target."""
    path = Path(argument)
    if argument.startswith("-") or "results" in path.parts[:1]:
        return False
    return path.suffix in _CONFIG_SUFFIXES or path.is_file()


def _split_configs(arguments: list[str]) -> tuple[list[Path], list[str]]:
    files, rest, pending = [], [], list(arguments)
    while pending:
        option, equals, value = (argument := pending.pop(0)).partition("=")
        if option not in ("--configfile", "--configfiles"):
            rest.append(argument)
            continue
        if not equals and pending and not pending[0].startswith("-"):
            value = pending.pop(0)
        if not value:
            raise WerflowError(f"{option} needs a file.")
        more = [] if equals else list(takewhile(_is_config, pending))
        files += [value, *more]
        del pending[: len(more)]
        # The option that takes this one's place ends an open list, as in `--config a=1`.
        rest.append("--envvars=WERFLOW_CONFIG")
    return list(map(Path, files)), rest


def _working_folder(arguments: list[str]) -> str | None:
    for argument, following in pairwise([*arguments, ""]):
        if match := re.fullmatch(r"(?:--directory(?:=|$)|-d=?)(.*)", argument):
            return match[1] or following
    return None


def _profile(name: str) -> str:
    """The path of a bundled profile, or the name itself if the user has a profile of that name."""
    user_folders = [
        ".",
        platformdirs.user_config_dir("snakemake"),
        platformdirs.site_config_dir("snakemake"),
    ]
    if any(Path(folder, name).exists() for folder in user_folders):
        return name
    if name in _EXECUTORS and not find_spec(f"snakemake_executor_plugin_{name.replace('-', '_')}"):
        raise WerflowError(
            f"--profile {name} needs its executor: pip install snakemake-executor-plugin-{name}"
        )
    folders = (Path(base, "profiles", name) for base in (".", ROOT))
    return str(next((folder for folder in folders if folder.is_dir()), name))


def _find_profiles(arguments: list[str]) -> list[str]:
    resolved = []
    for before, argument in pairwise(["", *arguments]):
        option, _, value = argument.partition("=")
        if before == "--profile":
            resolved.append(_profile(argument))
        else:
            resolved.append(
                f"{option}={_profile(value)}" if option == "--profile" and value else argument
            )
    return resolved


def _hand_over(files: list[Path], overrides: list[str], folder: str | None) -> None:
    """Name the config files to the Snakefile in an environment variable.

    Snakemake would parse the files itself: it reads less than we do, and runs templates.
    """
    from werflow.config.load import FILES_VARIABLE

    if folder:
        files = [file.absolute() for file in files]
        Path(folder).mkdir(parents=True, exist_ok=True)
    with chdir(folder or "."):
        paths = list(map(str, yaml_files(files, overrides)))
    if unfit := [path for path in paths if os.pathsep in path]:
        raise WerflowError(f"{unfit[0]}: a config's path cannot have {os.pathsep!r}. Rename it.")
    os.environ[FILES_VARIABLE] = os.pathsep.join(paths)


def run(context: typer.Context) -> None:
    """Run the workflow in this folder. Takes Snakemake's own arguments, such as -n or --cores.

    --configfile also takes a pytorch-kaldi cfg, with its --section,field=value overrides.
    --profile also takes the name of a bundled profile: slurm or cluster-generic.
    """
    overrides, arguments = split_overrides(context.args)
    files, arguments = _split_configs(_find_profiles(arguments))
    if files or overrides:
        _hand_over(files, overrides, _working_folder(arguments))
    if not any(map(_GIVES_CORES.fullmatch, arguments)):
        arguments = ["--cores=all", *arguments]
    snakemake = [sys.executable, "-P", "-m", "snakemake", f"--snakefile={ROOT / 'Snakefile'}"]
    os.execv(sys.executable, [*snakemake, *arguments])
