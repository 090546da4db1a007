"""Two rounds of training, filling and correcting, on a corpus that is laid out as ELAN files.

    python benchmarks/elan_rounds.py SHEETS WORK_FOLDER --config '{language: qu}'

SHEETS has `train.tsv`, `dev.tsv` and `test.tsv`, with the columns `path`, `speaker`, `text` and
`translation`. Each speaker's clips become one recording. Every third training turn has its text.
Between the rounds, the references go into the fifth of the drafts that the sheet ranks first.
"""

import argparse
import csv
import json
from collections import Counter
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ElementTree, SubElement, parse

import numpy as np
import soundfile
import yaml
from common import records, run, set_up, werflow

from werflow.common.errors import Problems
from werflow.common.spreadsheet import read_csv
from werflow.config.merge import merge
from werflow.corpus.datasets import read_dataset
from werflow.scoring.errors import count

PAUSE_MS, SETS = 1000, ("train", "dev", "test")

Row = dict[str, str]
References = dict[tuple[str, int], str]
"""Each turn's text, by its file's name and its start in ms."""


def _annotate(tier: Element, tag: str, text: str, **attributes: str) -> None:
    annotation = SubElement(SubElement(tier, "ANNOTATION"), tag, attributes)
    SubElement(annotation, "ANNOTATION_VALUE").text = text


def write_recording(path: Path, speaker: str, rows: Sequence[Row], every: int) -> References:
    """Write a speaker's clips as a WAV and an ELAN file. One turn in `every` has its text."""
    root = Element("ANNOTATION_DOCUMENT", AUTHOR="", DATE="2020-01-01T00:00:00Z", VERSION="3.0")
    wav, references, pieces, time = path.with_suffix(".wav"), {}, [], 0
    link = {"MEDIA_URL": wav.as_uri(), "RELATIVE_MEDIA_URL": f"./{wav.name}"}
    SubElement(SubElement(root, "HEADER"), "MEDIA_DESCRIPTOR", link, MIME_TYPE="audio/x-wav")
    order, names = SubElement(root, "TIME_ORDER"), {"PARTICIPANT": speaker}
    speech = SubElement(root, "TIER", names, TIER_ID="tx", LINGUISTIC_TYPE_REF="tx")
    glosses = SubElement(
        root, "TIER", names, TIER_ID="ft", LINGUISTIC_TYPE_REF="ft", PARENT_REF="tx"
    )
    SubElement(root, "LINGUISTIC_TYPE", LINGUISTIC_TYPE_ID="tx", TIME_ALIGNABLE="true")
    symbolic = {"CONSTRAINTS": "Symbolic_Association", "TIME_ALIGNABLE": "false"}
    SubElement(root, "LINGUISTIC_TYPE", symbolic, LINGUISTIC_TYPE_ID="ft")
    SubElement(root, "CONSTRAINT", STEREOTYPE="Symbolic_Association")
    for n, row in enumerate(rows):
        samples, rate = soundfile.read(row["path"], dtype="int16")
        length, slots = 1000 * len(samples) // rate, {}
        pieces.append(np.pad(samples, (0, (length + PAUSE_MS) * rate // 1000 - len(samples))))
        for side, value in enumerate((time, time + length), 1):
            slots[f"TIME_SLOT_REF{side}"] = slot = f"ts{2 * n + side}"
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=slot, TIME_VALUE=str(value))
        text, key = "" if n % every else row["text"], f"a{2 * n + 1}"
        _annotate(speech, "ALIGNABLE_ANNOTATION", text, ANNOTATION_ID=key, **slots)
        ids = {"ANNOTATION_ID": f"a{2 * n + 2}", "ANNOTATION_REF": key}
        _annotate(glosses, "REF_ANNOTATION", row["translation"], **ids)
        references[path.name, time] = row["text"]
        time += length + PAUSE_MS
    soundfile.write(wav, np.concatenate(pieces), rate)
    ElementTree(root).write(path, "utf-8", xml_declaration=True)
    return references


def lay_out(sheet: Path, folder: Path, every: int) -> References:
    folder.mkdir(parents=True)
    rows = list(csv.DictReader(sheet.read_text("utf-8").splitlines(), delimiter="\t"))
    references: References = {}
    for speaker in sorted({row["speaker"] for row in rows}):
        path, turns = folder / f"{speaker}.eaf", [r for r in rows if r["speaker"] == speaker]
        references |= write_recording(path, speaker, turns, every)
    return references


def type_in(path: Path, start: int, text: str) -> None:
    """Put a text into a turn, and approve it, as a person does in ELAN."""
    file = parse(path)
    slots = {
        s.get("TIME_SLOT_ID") for s in file.iter("TIME_SLOT") if s.get("TIME_VALUE") == str(start)
    }
    (turn,) = (
        a for a in file.iterfind("TIER[@TIER_ID='tx']/*/*") if a.get("TIME_SLOT_REF1") in slots
    )
    marks = f"TIER[@TIER_ID='werflow-draft: tx']/*/*[@ANNOTATION_REF='{turn.get('ANNOTATION_ID')}']"
    (mark,) = file.findall(marks)
    turn[0].text, mark[0].text = text, "ok"
    file.write(path, "utf-8", xml_declaration=True)


def correct(filled: Path, references: References) -> int:
    """Correct the fifth of the filled minutes that the sheet ranks first. Returns its turns."""
    sheet = read_csv((filled / "to-correct.csv").read_text("utf-8").splitlines())
    drafts = [row for row in sheet if row["tier"] == "tx"]
    keys = [(row["file"], round(1000 * float(row["start"]))) for row in drafts]
    seconds = np.array([float(row["end"]) - float(row["start"]) for row in drafts])
    pairs = zip(keys, drafts, strict=True)
    errors = np.array(
        [count(references[k].split(), row["text"].split()).errors for k, row in pairs]
    )

    def fifth(order: Sequence[int]) -> list[int]:
        totals = accumulate(seconds[n] for n in order)
        return [n for n, total in zip(order, totals, strict=True) if total <= seconds.sum() / 5]

    first, random = fifth(range(len(drafts))), np.random.default_rng(0)
    by_lot = [errors[fifth(random.permutation(len(drafts)).tolist())].sum() for _ in range(1000)]
    print(f"{len(drafts)} drafts of {seconds.sum() / 60:.1f} minutes have {errors.sum()} errors.")
    chance = f"{np.mean(by_lot):.0f} ± {np.std(by_lot):.0f}"
    print(f"The first fifth has {errors[first].sum()}, and a random one {chance}.")
    for n in first:
        type_in(filled / keys[n][0], keys[n][1], references[keys[n]])
    return len(first)


def train(work: Path, training: Path, changes: dict[str, Any], cores: int) -> None:
    datasets = {name: str(work / name) for name in SETS} | {"train": str(training)}
    folder = set_up(work / "asr", merge({"datasets": datasets}, changes))
    before = {(record["rule"], record["key"]) for record in records(folder)}
    seconds, _ = run(folder, "results/wer.txt", "results/default/export", f"--cores={cores}")
    ran = Counter(r["rule"] for r in records(folder) if (r["rule"], r["key"]) not in before)
    print((folder / "results/wer.txt").read_text(), f"It took {seconds:.0f} s.", sep="")
    print("Jobs that ran:", json.dumps(ran), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sheets", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--config", type=yaml.safe_load, default={}, help="changes, in YAML")
    parser.add_argument("--cores", type=int, default=1)
    given = parser.parse_args()
    work = given.work.absolute()
    references, *_ = [
        lay_out(given.sheets / f"{s}.tsv", work / s, 3 if s == "train" else 1) for s in SETS
    ]
    train(work, work / "train", given.config, given.cores)
    export, filled = work / "asr/results/default/export", work / "round1"
    print(
        "Filling:", werflow("transcribe", export, work / "train", "--format=eaf", "--out", filled)
    )
    corrected = correct(filled, references)
    before, after = (
        sum(bool(turn.text) for turn in read_dataset(str(folder), Problems()))
        for folder in (work / "train", filled)
    )
    print(f"{before} turns were references, and {corrected} were corrected. Now {after} are.")
    train(work, filled, given.config, given.cores)


if __name__ == "__main__":
    main()
