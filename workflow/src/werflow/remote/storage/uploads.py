"""Sending results to Cloud Storage, so that a manifest there means a complete copy."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from dataclasses import asdict
from functools import partial
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import replacing
from werflow.common.redact import redact
from werflow.remote.storage.objects import Content
from werflow.remote.storage.retry import Transient

FORMAT = 1
THREADS = 8
TEXT = frozenset({".csv", ".html", ".json", ".jsonl", ".log", ".md", ".txt", ".yaml", ".yml"})


def result_files(root: Path) -> list[Path]:
    """A results folder's files, less `work/`, the clips of speech, dot files and the manifest."""
    files = []
    for folder, folders, names in os.walk(root):
        left_out = ("work", "report.clips", "upload.json") if Path(folder) == root else ()
        folders[:] = [name for name in folders if name[0] != "." and name not in left_out]
        files += [Path(folder, name) for name in names if name[0] != "." and name not in left_out]
    return sorted(files)


def upload(root: Path, files: Sequence[Path], url: str, manifest: Path) -> list[str]:
    """Copy `files`, which lie in `root`, to the same places under `url`; then the manifest.

    Returns the names that had to be sent. `manifest` is written only if everything arrived.
    """
    from werflow.remote.storage.gcs import BucketFolder

    paths = {_name(root, path): path for path in files}
    if not paths:
        raise WerflowError(f"{root}: there is nothing to upload. Run the workflow first.")
    if manifest.name in paths:
        raise WerflowError(f"{paths[manifest.name]}: the manifest has this name. Leave it out.")
    contents = _inspect(paths)
    with _explained(url):
        folder = BucketFolder(url)
        stored = folder.listing()
        due = [n for n in paths if n not in stored or not stored[n].has(contents[n])]
        manifest.unlink(missing_ok=True)
        if manifest.name in stored and any(name in stored for name in due):
            folder.delete(manifest.name)  # it is about to become untrue
            del stored[manifest.name]
        _in_parallel(
            {n: partial(folder.send, n, paths[n], contents[n], stored.get(n)) for n in due}
        )
        listed = [{"name": name, **asdict(contents[name])} for name in sorted(contents)]
        with replacing(manifest) as scratch:
            document = {"format": FORMAT, "url": url, "files": listed}
            scratch.write_text(json.dumps(document, indent=1) + "\n")
            content, old = Content.of(scratch), stored.get(manifest.name)
            if not (old and old.has(content)):
                folder.send(manifest.name, scratch, content, old)
    return due


def _name(root: Path, path: Path) -> str:
    try:
        return Path(os.path.abspath(path)).relative_to(os.path.abspath(root)).as_posix()
    except ValueError:
        raise WerflowError(f"{path}: only files in {root} can be uploaded.") from None


def _inspect(paths: dict[str, Path]) -> dict[str, Content]:
    problems, contents = Problems(), {}
    for name, path in paths.items():
        try:
            contents[name] = Content.of(path)
            if path.suffix in TEXT and (number := _line_with_credential(path)):
                problems.error(
                    f"{path}:{number}: this holds a credential, so nothing was uploaded. Remove "
                    "it, and keep logins in ~/.netrc rather than in URLs.",
                    kind="credential",
                )
        except OSError as error:
            problems.error(f"{path}: cannot be read ({error.strerror}).", kind="unreadable")
    problems.raise_errors()
    return contents


def _line_with_credential(path: Path) -> int | None:
    with open(path, encoding="utf-8", errors="replace") as stream:
        return next((n for n, line in enumerate(stream, 1) if redact(line, ()) != line), None)


def _in_parallel(jobs: dict[str, Callable[[], None]]) -> None:
    """Stop at the first failure: in an outage, every further file would wait out its retries."""
    pool = ThreadPoolExecutor(THREADS)
    try:
        names = {pool.submit(job): name for name, job in jobs.items()}
        for future in as_completed(names):
            try:
                future.result()
            except (Transient, WerflowError, OSError, ValueError) as error:
                raise WerflowError(f"{names[future]}: {error}") from None
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def _explained(url: str) -> Iterator[None]:
    try:
        yield
    except (Transient, WerflowError, OSError) as error:
        reason = str(error).rstrip(".")
        message = f"{url}: {reason}. The results are unharmed; the next upload sends only the rest."
        raise WerflowError(redact(message)) from None
