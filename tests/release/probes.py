"""Questions put to a stored folder through public entry points.

The release that made the folder answered them once. Today's code must give the same answers.
"""

import contextlib
import json
import re
import shutil
from functools import partial

import numpy as np
import soundfile

import werflow as package
from release.folder import werflow

TRACK = ("track", "repo", "--workdir", "tracked", "--command", "cp -r scores results")
BENCH = ("bench", "--model", "results/plain/export", "--data", "data/test", "--measure", "both")
BENCH += ("--steps", "1", "--warmup", "0", "--threads", "1")


def column(folder, table, *sets):
    """The values of a Kaldi table, such as `text`, set after set."""
    texts = [(folder / "data" / name / table).read_text() for name in sets]
    return [line.split(None, 1)[1] for text in texts for line in text.splitlines()]


def kaldi_directory(folder):
    return ["data/test"]


def loose_files(folder):
    return column(folder, "wav.scp", "dev")[:3]


def flat_folder(folder):
    (folder / "flat").mkdir(exist_ok=True)
    for file in column(folder, "wav.scp", "dev", "test"):
        shutil.copy(folder / file, folder / "flat")
    return ["flat"]


def long_recording(folder):
    """Over a minute of prompts, with a second of faint noise after each, and its transcript."""
    sets, count, parts = ("dev", "test", "train"), 22, []
    for number, file in enumerate(column(folder, "wav.scp", *sets)[:count]):
        samples, rate = soundfile.read(folder / file, dtype="int16")
        parts += [samples, np.random.RandomState(number).randint(-2, 3, rate).astype("int16")]
    assert sum(map(len, parts)) > 60 * rate
    soundfile.write(folder / "long.wav", np.concatenate(parts), rate)
    (folder / "long.txt").write_text(" ".join(column(folder, "text", *sets)[:count]))
    return ["long.wav"]


def unknown_words(folder):
    """A prompt as people write it, with words that only G2P can pronounce."""
    shutil.copy(folder / "resources/demo/audio/allison-tt-weasels.flac", folder / "weasels.flac")
    (folder / "weasels.txt").write_text("Weasels have eaten our phone system!")
    return ["weasels.flac"]


def timed(words):
    return [f"{word.text} {word.start:.2f} {word.end:.2f}" for word in words]


def recognised(experiment, inputs, folder):
    """Each transcript's text, and its words with their times, under the default options."""
    with contextlib.chdir(folder), package.load(f"results/{experiment}/export", cores=1) as model:
        return {
            transcript.id: {"text": transcript.text, "words": timed(transcript.words)}
            for transcript in model.transcribe(*inputs(folder), times=True)
        }


def aligned(experiment, inputs, folder):
    with contextlib.chdir(folder), package.load(f"results/{experiment}/export", cores=1) as model:
        return {
            utterance.id: {"words": timed(utterance.words), "phones": timed(utterance.phones)}
            for utterance in model.align(*inputs(folder))
        }


def transcripts(experiment, folder):
    export = folder / "results" / experiment / "export"
    audio = column(folder, "wav.scp", "test")
    options = {"speakers": "all", "device": "cpu", "scp": {}, "pipe": {}}
    options |= {"times": True, "trust_code": experiment == "every"}
    return [
        {"id": each.id, "recording": each.recording, "text": each.text}
        | {"words": [f"{w.text} {w.start:.2f} {w.end:.2f} {w.aligned}" for w in each.words]}
        | {"confidences": [round(word.confidence, 3) for word in each.words]}
        for each in package.transcribe(export, *(folder / file for file in audio), **options)
    ]


def printed_transcripts(folder):
    return werflow(folder, "transcribe", "results/plain/export", "data/dev").splitlines()


def printed_ctm(folder):
    printed = werflow(folder, "transcribe", "results/plain/export", "data/dev", "--ctm")
    rows = [line.rsplit(None, 1) for line in printed.splitlines() if not line.startswith(";;")]
    return [[fields, float(confidence)] for fields, confidence in rows]


def comparisons(folder):
    pairs = [("plain", "every"), ("gmm/test", "results/adapted/decode/test")]
    return [werflow(folder, "compare", *pair).splitlines() for pair in pairs]


def curves(folder):
    """The stored metrics.jsonl, as `werflow watch` hands it to TensorBoard."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    werflow(folder, "watch", "results", "--once", "--tensorboard", "events")
    (run,) = {file.parent for file in (folder / "events").glob("**/plain/events.*")}
    events = EventAccumulator(str(run)).Reload()
    return {
        tag: [f"{point.step} {point.value:.6g}" for point in events.Scalars(tag)]
        for tag in events.Tags()["scalars"]
    }


def continued_history(folder):
    """The tracker goes on from its stored history, and compares with the stored alignments."""
    file = folder / "tracked/history.jsonl"
    before = file.read_text()
    (folder / "tracked/history.html").unlink()
    werflow(folder, *TRACK)
    assert file.read_text().startswith(before)
    records = [json.loads(line) for line in file.read_text().splitlines()]
    page = (folder / "tracked/history.html").read_text()
    assert all(record["subject"] in page for record in records)
    fields = ("commit", "subject", "status", "baseline", "skipped", "results", "changes")
    return {
        "records": [{field: record[field] for field in fields} for record in records],
        "fields": dict.fromkeys(records[-1], True),
    }


def benchmark_table(folder):
    rows = werflow(folder, "bench", "--table", "runs").splitlines()
    cells = [re.split(r" *\| *", row)[1:-1] for row in rows]
    return {name: value for name, value in filter(None, cells) if name.strip("-: ")}


def own_benchmark(folder):
    options = ["--model", "mine", "--mode", "training", "--precision", "bf16", "--threads", "1"]
    options += ["--batch-size", "3", "--steps", "4", "--warmup", "2", "size=7", "list=[1, 2]"]
    werflow(folder, "bench", "--benchmark", "own_benchmark.py:Witness", "--output", "own", *options)
    (run,) = (folder / "own").glob("*/")
    summary = json.loads((run / "summary.json").read_text())
    metrics = {each["name"]: each["value"] for each in summary["benchmark_result"]["metrics"]}
    return {
        "handed": json.loads((run / "seen.json").read_text()),
        "answer": metrics["answer"],
        "frames in 1000 s": round(metrics["frames_per_second"] * 1000),
        "metrics": dict.fromkeys(metrics, True),
        "sections": {
            name: dict.fromkeys(section, True) if isinstance(section, dict) else True
            for name, section in summary.items()
        },
    }


ALL = {f"transcripts of {n}": partial(transcripts, n) for n in ("plain", "adapted", "every")} | {
    probe.__name__.replace("_", " "): probe
    for probe in (
        printed_transcripts,
        printed_ctm,
        comparisons,
        curves,
        continued_history,
        benchmark_table,
        own_benchmark,
    )
}
ALL |= {
    f"{inputs.__name__} {ask.__name__} by {name}".replace("_", " "): partial(ask, name, inputs)
    for ask, name, *kinds in [
        (recognised, "adapted", flat_folder, long_recording),
        (recognised, "chain", kaldi_directory, loose_files, flat_folder, long_recording),
        (recognised, "ctc", kaldi_directory, loose_files, flat_folder, long_recording),
        (recognised, "tuned", kaldi_directory, loose_files, flat_folder, long_recording),
        (aligned, "chain", kaldi_directory, unknown_words, long_recording),
        (aligned, "ctc", kaldi_directory),
    ]
    for inputs in kinds
}
