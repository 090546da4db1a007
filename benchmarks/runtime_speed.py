"""werflow-runtime's errors, speed, memory and latency, beside other recognisers.

    python benchmarks/runtime_speed.py MODEL SET [--peer 'COMMAND'...] [--streams] [--words FILE]

MODEL is a packed model, and SET a sheet with the columns `path` and `text`. It needs only the
runtime and kaldialign.
A peer is a command that transcribes the same set, or the word `pocketsphinx`.
"""

import argparse
import csv
import os
import resource
import shlex
import statistics
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kaldialign
import numpy as np
import soundfile

import werflow_runtime
from werflow_runtime.model import Model

Clips = dict[str, list[str]]
"""Each file's reference words, in lower case."""
STREAMED_CLIPS, PIECE_SECONDS = 40, 0.1


def resident_mb() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def mistakes(model: Model, clips: Clips) -> list[tuple[str, str]]:
    """Each pair of a reference word and the word written for it. A gap is empty."""
    written = (model.transcribe(path)[0].text.lower().split() for path in clips)
    pairs = map(kaldialign.align, clips.values(), written, [""] * len(clips))
    return [pair for some in pairs for pair in some]


def pocketsphinx_seconds(clips: Clips) -> float:
    import pocketsphinx

    decoder, started = pocketsphinx.Decoder(), time.process_time()
    for path in clips:
        decoder.start_utt()
        decoder.process_raw(soundfile.read(path, dtype="int16")[0].tobytes(), full_utt=True)
        decoder.end_utt()
    return time.process_time() - started


def command_seconds(command: str) -> float:
    before = sum(os.times()[2:4])
    subprocess.run(shlex.split(command), check=True, stdout=subprocess.DEVNULL)
    return sum(os.times()[2:4]) - before


def streamed(model: Model, path: str) -> tuple[str, list[float]]:
    """A clip's final text, and the audio from each word's end until it stays in the text."""
    samples, rate = soundfile.read(path, dtype="float32")
    stream, step = model.stream(rate), round(PIECE_SECONDS * rate)
    shown = [stream.accept(samples[at : at + step]).split() for at in range(0, len(samples), step)]
    final, delays = stream.finish(), []
    texts = final.text.split()
    for n, word in enumerate(final.words or ()):
        lacking = (
            at for at, so_far in enumerate(shown, 1) if so_far[n : n + 1] != texts[n : n + 1]
        )
        delays.append((max(lacking, default=0) + 1) * PIECE_SECONDS - word.end)
    return final.text, delays


def measure_streams(model: Model, clips: Clips) -> None:
    paths = list(clips)[:: max(len(clips) // STREAMED_CLIPS, 1)]
    texts, delays = zip(*(streamed(model, path) for path in paths), strict=True)
    same = sum(text == model.transcribe(p)[0].text for p, text in zip(paths, texts, strict=True))
    print(f"{same} of {len(paths)} streams end in the words of transcribe.")
    print(f"A word stays {statistics.median(np.concatenate(delays)):.2f} s after its end (median).")
    with ThreadPoolExecutor(8) as pool:
        together = tuple(text for text, _ in pool.map(lambda p: streamed(model, p), paths[:8]))
    print(f"Eight streams at once give what each gives alone: {together == texts[:8]}")
    stream, seconds, marks = (
        model.stream(soundfile.info(paths[0]).samplerate, False),
        0.0,
        [600, 3600],
    )
    while marks:
        for samples, rate in (soundfile.read(path, dtype="float32") for path in clips if marks):
            stream.accept(samples)
            if (seconds := seconds + len(samples) / rate) >= marks[0]:
                print(f"After {marks.pop(0) // 60} minutes of a stream: {resident_mb():.0f} MB")


def measure_words(location: str, lines: list[str], clips: Clips, before: int) -> None:
    """`before` is the number of errors without the new words."""
    new, started = {line.split()[0].lower() for line in lines}, time.process_time()
    werflow_runtime.load(location, lines[:100])
    print(f"Loading with {len(lines[:100])} new words: {time.process_time() - started:.2f} s")
    pairs = mistakes(werflow_runtime.load(location, lines), clips)
    spoken = [said == written for said, written in pairs if said in new]
    others = sum(said != written for said, written in pairs if said not in new)
    print(f"{sum(spoken)} of {len(spoken)} occurrences of {len(new)} new words are right.")
    print(f"Other errors: {before - len(spoken)} before, and {others} now.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("set", type=Path)
    parser.add_argument("--peer", action="append", default=[])
    parser.add_argument("--streams", action="store_true")
    parser.add_argument("--words", type=Path, help="the set's OOV words, each on a line")
    given = parser.parse_args()
    rows = csv.DictReader(given.set.read_text("utf-8").splitlines(), delimiter="\t")
    clips = {str(given.set.parent / row["path"]): row["text"].lower().split() for row in rows}
    audio, started = sum(soundfile.info(path).duration for path in clips), time.process_time()
    model = werflow_runtime.load(given.model)
    print(f"Loading: {(loaded := time.process_time()) - started:.2f} s")
    errors = sum(said != written for said, written in mistakes(model, clips))
    ours, words = time.process_time() - loaded, sum(map(len, clips.values()))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6
    print(f"WER {100 * errors / words:.2f}%, {ours / audio:.4f} of real time, {peak:.0f} MB")
    if given.streams:
        measure_streams(model, clips)
    if given.words:
        measure_words(given.model, given.words.read_text("utf-8").splitlines(), clips, errors)
    for peer in given.peer:
        theirs = pocketsphinx_seconds(clips) if peer == "pocketsphinx" else command_seconds(peer)
        print(f"{peer}: {theirs / audio:.4f} of real time, {theirs / ours:.1f} times the runtime's")


if __name__ == "__main__":
    main()
