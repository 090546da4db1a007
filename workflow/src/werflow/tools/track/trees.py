"""A commit's own tree, and the results that pass from one tree to the next."""

import os
import re
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.remote.storage.local import remove
from werflow.remote.storage.repositories import Mirror
from werflow.tools.track.options import WER_FILE, TrackOptions
from werflow.tools.track.workdir import Workdir

# What would otherwise be taken for this commit's verdict, if its command did not write it.
VERDICTS = (WER_FILE, Path("results/wer.json"), Path("results/charts"))


def prepare(mirror: Mirror, commit: str, workdir: Workdir, options: TrackOptions) -> Path:
    """Make the commit's tree, or take it up as a killed run left it."""
    tree, marker = workdir.tree(commit), workdir.tree(commit) / ".git/werflow-ready"
    results = tree / "results"
    if not marker.exists():
        mirror.check_out(commit, tree)
        _hide_from_git(mirror, tree, [Path("results"), options.wer_file, *options.links])
        _link(tree, options.links)
        if os.path.lexists(results):  # committed results are those of older code
            remove(results)
            results.mkdir()
        marker.touch()
    if options.share and workdir.shared_results.exists():
        remove(results)
        workdir.shared_results.rename(results)
    for path in (*VERDICTS, options.wer_file):
        remove(_inside(tree, path))
    return tree


def clear(workdir: Workdir) -> None:
    """End the running commit: keep its results if they may be shared, and drop its tree."""
    running = workdir.state.running
    if running and running.share:
        results = workdir.tree(running.commit) / "results"
        ready = (results.parent / ".git/werflow-ready").exists()
        if ready and results.is_dir() and not results.is_symlink():
            remove(workdir.shared_results)
            results.rename(workdir.shared_results)
    workdir.state.running = None
    workdir.save()
    remove(workdir.private / "trees")


def _inside(tree: Path, path: Path) -> Path:
    if not (tree / path).parent.resolve().is_relative_to(tree):
        raise WerflowError(f"{path} leads out of the tree through a symbolic link")
    return tree / path


def _link(tree: Path, links: dict[Path, Path]) -> None:
    for place, source in links.items():
        link = _inside(tree, place)
        if os.path.lexists(link):
            raise WerflowError(f"--link {place}: the commit has this path; link one that it lacks")
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(source)


def _hide_from_git(mirror: Mirror, tree: Path, paths: list[Path]) -> None:
    """What the tracker adds or removes must not make the commit's provenance say "dirty"."""
    (tree / ".git/info").mkdir(exist_ok=True)
    patterns = ("/" + re.sub(r"[][*?\\ ]", r"\\\g<0>", str(path)) + "\n" for path in paths)
    (tree / ".git/info/exclude").write_text("/.snakemake\n" + "".join(patterns))
    if present := [str(path) for path in paths if os.path.lexists(tree / path)]:
        names = mirror.git("ls-files", "-z", "--", *present, cwd=tree).split("\0")
        mirror.git("update-index", "--skip-worktree", "--", *filter(None, names), cwd=tree)
