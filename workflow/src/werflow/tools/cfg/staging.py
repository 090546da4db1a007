"""Fitting an imported config to the files at hand, and leaving it where the workflow reads it.

In a cfg the feature lists say which utterances a set has; in werflow its data directory does.
Where the two differ, the set gets a directory of its own.
"""

import hashlib
from collections.abc import Collection
from copy import deepcopy
from pathlib import Path

from werflow.common.files import nfc, read_lines, write_text
from werflow.config.merge import Tree
from werflow.tools.cfg.convert import Imported
from werflow.tools.cfg.writing import as_yaml

FOLDER = Path(".snakemake/werflow/cfg")
LISTS = ("text", "utt2spk", "feats.scp")  # the first of these names a directory's utterances

Table = dict[str, str]
"""Each id's line, or lines: the check of the data is the one to report a repeated id."""


def _table(path: Path) -> Table:
    table: Table = {}
    for _, line in read_lines(path) if path.is_file() else ():
        if fields := line.split(None, 1):
            key = nfc(fields[0])
            table[key] = f"{table.get(key, '')}{line}\n"
    return table


def _keep(stem: str, files: dict[str, str]) -> Path:
    """A folder named by its content, so that runs of several cfgs cannot disturb each other."""
    folder = FOLDER / f"{stem}-{hashlib.sha256(repr(files).encode()).hexdigest()[:12]}"
    for name, text in files.items():
        if not (folder / name).exists():
            write_text(folder / name, text)
    return folder


def _directory(name: str, ids: Collection[str], tables: dict[str, Table]) -> str:
    files = {"utt2spk": "".join(tables["utt2spk"].get(key, f"{key} {key}\n") for key in ids)}
    if all(key in tables["text"] for key in ids):
        files["text"] = "".join(tables["text"][key] for key in ids)
    return str(_keep(name, files))


def _fit(name: str, values: Tree, notes: list[str]) -> None:
    dataset, use = values["datasets"][name], values.setdefault("use", {})
    folder = Path(dataset["dir"]).expanduser()
    scps = [Path(archive["scp"]).expanduser() for archive in dataset["archives"].values()]
    ids = sorted({key for scp in scps for key in _table(scp)})
    tables = {file: _table(folder / file) for file in LISTS}
    listed = next(filter(None, tables.values()), {})
    shared = [key for key in ids if key in listed]
    unrelated = listed and not shared
    if not ids or not folder.is_dir() or unrelated or listed.keys() == set(ids):
        return  # nothing to do, or a fault for the check of the data to name
    if len(shared) < len(listed):
        notes.append(
            f"{name}: {scps[0]} has {len(shared)} of the {len(listed)} utterances of {folder}. "
            "Only those are used."
        )
    trains = name in use.get("train", ["train"])
    if tables["text"] and not trains and (extra := [key for key in ids if key not in listed]):
        ids, other = shared, f"{name}_no_text"
        values["datasets"][other] = dataset | {"dir": _directory(other, extra, tables)}
        use["test"] = [*use.get("test", ["test"]), other]
        notes.append(
            f"{name}: {len(extra)} utterances of {scps[0]}, such as {extra[0]!r}, are not in "
            f"{folder / 'text'}. They become the set {other}, which is not scored."
        )
    dataset["dir"] = _directory(name, ids, tables)


def stage(imported: Imported) -> tuple[Path, list[str]]:
    """The YAML file to run, and all notes."""
    values, notes = deepcopy(imported.values), list(imported.notes)
    for name in imported.values["datasets"]:
        _fit(name, values, notes)
    if (path := values.get("score", {}).get("map")) and not Path(path).exists():
        del values["score"]["map"]
        notes.append(f"scoring_script: there is no {path}, so phones are not mapped.")
    return _keep("config", {"config.yaml": as_yaml(Imported(values, notes))}) / "config.yaml", notes
