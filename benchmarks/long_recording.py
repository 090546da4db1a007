"""A set's utterances joined into one recording: its WER and word times against theirs, and memory.

    python benchmarks/long_recording.py EXPORT WORK_FOLDER SET [--every N] [--only align]

The utterances are shuffled, so that the speaker changes at nearly every pause. Pauses last 0.3 to
3 s, and one in ten is digital silence where the others are faint noise. `--every 6` takes a sixth.
"""

import argparse
import random
from pathlib import Path

import numpy as np
import soundfile
from common import werflow

from werflow.common.errors import Problems
from werflow.common.spreadsheet import csv_text
from werflow.corpus.datasets import read_dataset
from werflow.scoring.errors import Counts, count
from werflow_runtime.segments import Segment


def join(utterances: list[Segment], target: Path, noise: float) -> list[float]:
    """Write the recording and its transcript, and return where each utterance starts."""
    draw, starts = np.random.default_rng(0), []
    rate = soundfile.info(utterances[0].audio).samplerate
    with soundfile.SoundFile(target, "w", rate, 1) as joined:
        for number, each in enumerate(utterances):
            level = 10 ** (noise / 20) if number % 10 else 0
            joined.write(draw.normal(0, level, int(rate * draw.uniform(0.3, 3))))
            starts.append(joined.frames / rate)
            joined.write(soundfile.read(each.audio)[0])
        print(f"{joined.frames / rate / 60:.1f} min")
    target.with_suffix(".txt").write_text("\n".join(str(each.text) for each in utterances))
    return starts


def timed(ctm: Path) -> dict[str, list[tuple[float, float, str]]]:
    found: dict[str, list[tuple[float, float, str]]] = {}
    for name, _, start, length, word in map(str.split, ctm.read_text().splitlines()):
        found.setdefault(name, []).append((float(start), float(start) + float(length), word))
    return found


def compare_times(work: Path, offsets: dict[str, float]) -> None:
    pieces, (whole,) = timed(work / "pieces/words.ctm"), timed(work / "joined/words.ctm").values()
    expected = [(a + at, b + at, w) for key, at in offsets.items() for a, b, w in pieces[key]]
    print(f"{len(whole)} of {len(expected)} words are aligned")
    if [word[2] for word in whole] == [word[2] for word in expected]:
        errors = 1000 * abs(np.array([w[:2] for w in whole]) - [w[:2] for w in expected])
        tenths = " ".join(f"{each.mean():.0f}" for each in np.array_split(errors, 10))
        print(f"{errors.mean():.1f} ms from the pieces' times; by tenth: {tenths}")
        print(f"{np.mean(errors > 200):.2%} are over 200 ms away")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("set")
    parser.add_argument("--every", type=int, default=1)
    parser.add_argument("--noise", type=float, default=-60, help="in dB of full scale")
    parser.add_argument("--only", choices=["align", "transcribe"])
    parser.add_argument("--cores", default="2")
    given = parser.parse_args()
    work, utterances = given.work, read_dataset(given.set, Problems())[:: given.every]
    random.Random(0).shuffle(utterances)
    work.mkdir(parents=True, exist_ok=True)
    starts = join(utterances, work / "joined.wav", given.noise)
    rows = [(u.id, str(Path(str(u.audio)).absolute()), u.speaker, u.text) for u in utterances]
    (work / "pieces.csv").write_text(csv_text([("id", "path", "speaker", "text"), *rows]))
    inputs, said = [work / "pieces.csv", work / "joined.wav"], [str(u.text) for u in utterances]
    for command in [given.only] if given.only else ["align", "transcribe"]:
        for path in inputs:
            options = "--out", work / path.stem, "--cores", given.cores
            print(command, path.stem, werflow(command, given.export, path, *options), flush=True)
    if given.only != "transcribe":
        compare_times(work, {u.id: start for u, start in zip(utterances, starts, strict=True)})
    if given.only != "align":
        heard = ((work / f"pieces/{u.id}.txt").read_text().split() for u in utterances)
        print(sum(map(count, map(str.split, said), heard), Counts()).kaldi_line(), "pieces")
        whole = (work / "joined/joined.txt").read_text().split()
        print(count(" ".join(said).split(), whole).kaldi_line(), "joined")


if __name__ == "__main__":
    main()
