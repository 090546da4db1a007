"""Finding the user's Kaldi, or installing one into the cache."""

import asyncio
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from werflow.common import locks
from werflow.common.errors import WerflowError
from werflow.common.files import cache_folder

VERSION = "5.5.1172"
PACKAGE = f"kaldi =={VERSION} cpu*"
CHANNEL = "conda-forge"
NEEDED = ("latgen-faster-mapped", "lattice-best-path", "gmm-est", "fstcompile", "arpa2fst")


def user_root(configured: str | None) -> str | None:
    """The user's own Kaldi, from the config or KALDI_ROOT, if there is one."""
    return configured or os.environ.get("KALDI_ROOT") or None


def program_folders(root: str | Path) -> list[str]:
    """The folders of programs in a source tree or an install prefix."""
    base = Path(root).expanduser().absolute()
    folders = [base / "bin", *sorted(base.glob("src/*bin")), base / "tools/openfst/bin"]
    existing = [str(folder) for folder in folders if folder.is_dir()]
    for program in NEEDED:
        if not shutil.which(program, path=os.pathsep.join(existing)):
            raise WerflowError(
                f"{root}: no {program} in this Kaldi. Point `kaldi:` or KALDI_ROOT at a built "
                "Kaldi, or unset both to have one installed."
            )
    return existing


def _install(prefix: Path) -> None:
    import rattler  # slow to import, and needed once per machine

    async def solve_and_link() -> None:
        machine = rattler.VirtualPackage.detect()
        records = await rattler.solve([CHANNEL], [PACKAGE], virtual_packages=machine)
        await rattler.install(records, prefix, show_progress=False)

    try:
        asyncio.run(solve_and_link())
    except Exception as error:  # rattler's errors share no base class
        raise WerflowError(
            f"Kaldi could not be installed from {CHANNEL}: {error}\n"
            "Check the network, or name your own Kaldi with `kaldi:` or KALDI_ROOT."
        ) from None


def locate(configured: str | None = None, say: Callable[[str], None] = print) -> list[str]:
    """The folders that hold Kaldi's programs, after installing them if need be."""
    if root := user_root(configured):
        return program_folders(root)
    prefix = cache_folder() / f"kaldi-{VERSION}"
    complete = prefix / "installed"
    if not complete.exists():
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with locks.holding(f"{prefix}.lock"):
            if not complete.exists():
                say(f"Installing Kaldi {VERSION} into {prefix} (once, 300 MB)")
                shutil.rmtree(prefix, ignore_errors=True)
                _install(prefix)
                complete.touch()
    return program_folders(prefix)
