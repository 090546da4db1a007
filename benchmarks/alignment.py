"""`werflow align` against the Montreal Forced Aligner, and on transcripts that were spoiled.

    python benchmarks/alignment.py EXPORT WORK_FOLDER SET... [--mfa dev-clean.csv] [--spoil]

Each SET is a folder of LibriSpeech's dev-clean. The CSV file has MFA's times for 4,167 of its
words, from github.com/nicolvisser/librispeech-samediff. `--spoil` swaps 1% of the transcripts and
cuts another 1% short; MFA is compared on the rest.
"""

import argparse
import csv
import random
from pathlib import Path

import numpy as np
from common import judge, werflow

from werflow.common.errors import Problems
from werflow.common.spreadsheet import csv_text
from werflow.corpus.datasets import read_dataset
from werflow_runtime.segments import Segment

KEPT = (0.3, 0.8)  # the share of its words that a transcript keeps when it is cut short


def spoil(utterances: list[Segment], share: float, seed: int) -> dict[str, str]:
    """Which were changed, and how."""
    draw = random.Random(seed)
    chosen = draw.sample(utterances, 4 * round(share * len(utterances) / 4))
    swapped, cut = chosen[: len(chosen) // 2], chosen[len(chosen) // 2 :]
    for a, b in zip(swapped[::2], swapped[1::2], strict=True):
        a.text, b.text = b.text, a.text
    for each in cut:
        words = str(each.text).split()
        each.text = " ".join(words[: int(len(words) * draw.uniform(*KEPT))])
    return {each.id: "swapped" for each in swapped} | {each.id: "cut short" for each in cut}


def boundary_errors(ctm: Path, mfa: Path, wanted: set[str]) -> list[tuple[float, float]]:
    """Ours less theirs, at the start and the end of each word. Of two alike, the nearer counts."""
    ours: dict[tuple[str, str], list[tuple[float, float]]] = {}
    for name, _, start, length, word in map(str.split, ctm.read_text().splitlines()):
        times = float(start), float(start) + float(length)
        ours.setdefault((name, word.lower()), []).append(times)
    rows = [r for r in csv.DictReader(mfa.read_text().splitlines()) if r["filename"] in wanted]
    errors = [
        min(((a - float(r["start"]), b - float(r["end"])) for a, b in own), key=np.linalg.norm)
        for r in rows
        if (own := ours.get((r["filename"], r["word"])))
    ]
    print(f"{len(errors)} of MFA's {len(rows)} words are aligned")
    return errors


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--mfa", type=Path)
    parser.add_argument("--spoil", type=float, nargs="?", const=0.02, default=0, metavar="SHARE")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cores", default="2")
    given = parser.parse_args()
    utterances = [each for name in given.sets for each in read_dataset(name, Problems())]
    spoiled, out = spoil(utterances, given.spoil, given.seed), given.work / "aligned"
    rows = [(u.id, str(Path(str(u.audio)).absolute()), u.speaker, u.text) for u in utterances]
    given.work.mkdir(parents=True, exist_ok=True)
    (sheet := given.work / "all.csv").write_text(
        csv_text([("id", "path", "speaker", "text"), *rows])
    )
    used = werflow("align", given.export, sheet, "--out", out, "--cores", given.cores)
    ranking = list(csv.DictReader((out / "quality.csv").read_text().splitlines()))
    audio = sum(float(row["end"]) - float(row["start"]) for row in ranking)
    print(f"{audio / 60:.0f} min: {used}")
    print(f"{audio / used.seconds:.0f} times real time, {audio / used.cpu:.0f} for each CPU second")
    if given.mfa:
        wanted = {u.id for u in utterances} - spoiled.keys()
        errors = 1000 * np.array(boundary_errors(out / "words.ctm", given.mfa, wanted))
        print(
            f"median {np.median(abs(errors)):.0f} ms; {np.mean(abs(errors) <= 50.1):.1%} in 50 ms"
        )
        print("starts are {:+.1f} ms from MFA's, and ends {:+.1f} ms".format(*errors.mean(axis=0)))
        judge("mean distance", float(abs(errors).mean()), 25, " ms")
    worst = {row["utterance"] for row in ranking[: round(0.05 * len(ranking))]}
    for kind in dict.fromkeys(spoiled.values()):
        own = {key for key in spoiled if spoiled[key] == kind}
        print(f"{kind}: {len(own & worst)} of {len(own)} are in the worst {len(worst)}")


if __name__ == "__main__":
    main()
