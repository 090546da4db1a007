"""`werflow init`."""

import os
import shutil
from collections.abc import Callable, Sequence
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from werflow.cli.bundle import ROOT
from werflow.cli.options import Tiers
from werflow.common.errors import WerflowError
from werflow.common.files import read_text, write_text
from werflow.common.redact import redact

CONFIG, MANUAL, DEMO = "config/config.yaml", "config/README.md", "resources/demo"
UNPACKED = "corpus"
OPENSLR = "https://www.openslr.org/resources"

Fill = Callable[[Path], None]


class Recipe(StrEnum):
    AN4 = "an4"
    MINI_LIBRISPEECH = "mini_librispeech"
    LIBRISPEECH = "librispeech"
    TIMIT = "timit"


def _is_folder(source: str) -> bool:
    return Path(source).expanduser().is_dir()


def _obtain(source: str, scratch: Path) -> Path:
    """The folder that `source` is, or that its archive becomes."""
    from werflow.config.remote import Link, is_url
    from werflow.remote.storage import fetch, unpack

    if _is_folder(source):
        return Path(source).expanduser().resolve()
    if not is_url(source):
        if not (archive := Path(source).expanduser()).is_file():
            raise WerflowError("there is no such folder or archive.")
        unpack(archive, scratch / UNPACKED)
        return scratch / UNPACKED
    link, archive = Link.parse(source), scratch / "archive"
    fetch(link.url, archive, link.sha256, typer.echo)
    unpack(archive, scratch / UNPACKED)
    return scratch / UNPACKED / (link.path or "")


def _prepare(source: str, prepare: Callable[[Path, Path], None], scratch: Path) -> None:
    try:
        prepare(_obtain(source, scratch), scratch)
    except (WerflowError, OSError) as error:
        place, reason = f"{redact(source.partition('#')[0])}: ", str(error)
        for ours in (f"{scratch}/archive: ", f"{scratch}/{UNPACKED}/", place):
            reason = reason.replace(ours, "")
        raise WerflowError(place + reason) from None


def _copy_demo(scratch: Path) -> None:
    shutil.copytree(ROOT / DEMO, scratch / DEMO)


def _plan(recipe: Recipe | None, source: str | None) -> tuple[str, Sequence[str], Fill | None]:
    """The config's text, the other paths that will be made, and what makes them."""
    from werflow.tools.recipes import an4, timit

    if recipe is None:
        if source:
            raise WerflowError("--source goes with --recipe.")
        return read_text(ROOT / CONFIG), [DEMO], _copy_demo
    config = read_text(ROOT / f"config/recipes/{recipe}.yaml")
    if recipe is Recipe.AN4:
        return config, an4.MAKES, partial(_prepare, source or an4.URL, an4.prepare)
    if recipe is Recipe.TIMIT:
        if not source:
            raise WerflowError("TIMIT is licensed by the LDC. Name your copy with --source.")
        names = [*timit.MAKES, *([] if _is_folder(source) else [UNPACKED])]
        return config, names, partial(_prepare, source, timit.prepare)
    if source and _is_folder(source):
        source = Path(source).expanduser().resolve().as_uri()
    elif source and "://" not in source:
        raise WerflowError(f"{source}: expected a URL or a folder that mirrors {OPENSLR}.")
    return config.replace(OPENSLR, (source or OPENSLR).rstrip("/")), [], None


def _plan_own(
    corpus: Path, language: str | None, tiers: Sequence[str], folder: Path
) -> tuple[str, Sequence[str], None]:
    from werflow.config.data import language_code
    from werflow.tools.recipes.own import propose

    try:
        code = language and language_code(language)
    except ValueError as error:
        raise WerflowError(f"--language: {error}") from None
    config, notes = propose(corpus, code, folder, tiers)
    print(*notes, sep="\n")
    return config, [], None


def init(
    folder: Annotated[Path, typer.Argument(help="The working folder to set up.")],
    recipe: Annotated[Recipe | None, typer.Option(help="A corpus in place of the demo.")] = None,
    source: Annotated[
        str | None,
        typer.Option(help="Your copy of AN4 or TIMIT (folder, archive, URL); an OpenSLR mirror."),
    ] = None,
    corpus: Annotated[
        Path | None,
        typer.Option(
            help="Your own: a sheet, a Kaldi directory, Common Voice, or audio with transcripts."
        ),
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="That corpus's language, as a code such as en or pt-BR.")
    ] = None,
    tiers: Tiers = None,
) -> None:
    """Set up a working folder for your own corpus, the demo, or a well-known corpus."""
    if corpus and (recipe or source):
        raise WerflowError("--corpus is in place of --recipe and --source.")
    if (language or tiers) and not corpus:
        raise WerflowError(f"--{'language' if language else 'tiers'} goes with --corpus.")
    config, names, fill = (
        _plan_own(corpus, language, tiers or (), folder) if corpus else _plan(recipe, source)
    )
    names = [*names, MANUAL, CONFIG]
    if taken := [str(folder / name) for name in names if os.path.lexists(folder / name)]:
        raise WerflowError(f"{', '.join(taken)} would be overwritten. Choose another folder.")
    scratch = folder.resolve() / ".werflow-init"
    shutil.rmtree(scratch, ignore_errors=True)  # that of a killed run
    try:
        write_text(scratch / CONFIG, config)
        shutil.copyfile(ROOT / MANUAL, scratch / MANUAL)
        if fill:
            fill(scratch)
        for name in names:
            (folder / name).parent.mkdir(exist_ok=True)
            shutil.move(scratch / name, folder / name)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    print(f"Next, in {folder}: werflow run --cores 8")
