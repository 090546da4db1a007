"""Recordings of minutes, each with one transcript, are cut into segments and trained on."""

import numpy as np
import pytest
import soundfile

from support import Project, read_table, write_table
from tunes import RATE, whistle
from werflow.corpus.segment_files import read_segments
from werflow.hmm.flat_start import divide

UNSAID = "Please press the pound key to record your name, or enter a new conference number. " * 2


def join(project, name, count):
    """Deal a set's prompts into `count` recordings. Returns when each word's prompt is heard."""
    folder, times, text = project / f"data/{name}", {}, {}
    prompts, audio = read_table(folder / "text"), read_table(folder / "wav.scp")
    for number in range(count):
        key, parts, start = f"{name}{number}", [], 0
        for prompt in list(prompts)[number::count]:
            parts += [soundfile.read(project / audio[prompt])[0], np.zeros(RATE // 5)]
            end = sum(map(len, parts)) / RATE
            times.setdefault(key, []).extend((word, start, end) for word in prompts[prompt].split())
            text[key], start = f"{text.get(key, '')} {prompts[prompt].capitalize()}.", end
        soundfile.write(project / f"audio/{key}.wav", np.concatenate(parts), RATE)
    write_table(folder / "text", text)
    write_table(folder / "wav.scp", {key: f"audio/{key}.wav" for key in text})
    (folder / "utt2spk").unlink()
    return times


def test_a_flat_start_finds_the_words_though_the_pace_changes():
    draw = np.random.default_rng(0)
    sounds = {phone: draw.normal(size=8) for phone in "abcdefghij"}
    words = [draw.choice(list(sounds), 4, replace=False).tolist() for _ in range(400)]
    frames, starts = [], []
    for number, word in enumerate(words):
        frames += [np.full(8, -9.0)] * 40 * (number % 8 == 0)
        starts.append(len(frames))
        for phone in word:  # evenly shared, the middle would be 28 words out
            frames += [np.r_[5, sounds[phone][1:]]] * (6 if number < 200 else 8)
    features = np.float32(frames + draw.normal(size=(len(frames), 8)) / 2)
    (pieces,) = divide([(features, words)])
    assert len(pieces) > 20
    assert [p.words.start for p in pieces] == [
        np.searchsorted(starts, p.frames.start) for p in pieces
    ]


@pytest.mark.parametrize("model", ["mlp", "chain", "ctc"])
def test_labels_come_from_segments_and_dev_is_decoded_by_the_segmenters(tunes, model):
    for name in ("train", "dev"):
        soundfile.write(tunes / f"audio/{name}0.wav", whistle(name, [0, 1, 2] * 52), RATE)
    tunes.write_config(tunes.config | {"model": model})
    steps = tunes.plan().steps
    assert sorted(step.at["set"] for step in steps if step.rule == "cut_recordings") == [
        "dev",
        "train",
    ]
    tables = {
        str(step.at["set"]).partition("@speed")[0] for step in steps if step.rule == "make_chunk"
    }
    assert {"train@cut", "dev@cut", "dev@segmented", "test"} <= tables
    for step in (step for step in steps if step.rule == "forward_chunk"):
        assert "@cut" not in step.table.frames.maker.at["set"]


@pytest.mark.slow
def test_from_long_recordings_alone_to_a_wer_and_textgrids(tmp_path):
    project = Project.from_demo(tmp_path)
    times = join(project, "train", 3)
    text = read_table(project / "data/train/text")
    write_table(project / "data/train/text", text | {"train0": f"{text['train0']} {UNSAID}"})
    brief = {"iterations": 3}
    project.configure(
        language="en", gmm={"last": "sat", "lda": brief, "sat": brief, "decode": False}
    )
    said = project.werflow(
        "run", "--cores=1", "results/wer.txt", "results/default/alignments/train/quality.csv"
    ).stdout
    assert "long recordings cut into" in said

    files = (project / "results/work/cutting/train").glob("*.json")
    cuts = {}
    for segment in (segment for file in files for segment in read_segments(file)):
        cuts.setdefault(segment.part_of, []).append((*segment.span, segment.text))
    assert cuts.keys() == times.keys()
    kept = right = 0
    for key, own in cuts.items():
        for start, end, words in own:
            heard = [word for word, first, last in times[key] if first < end and start < last]
            kept += len(words.split())
            right += len(words.split()) * (words in " ".join(heard))
    spoken = sum(map(len, times.values()))
    assert right > 0.9 * spoken
    assert right > 0.97 * kept
    logs = (project / "results/work/logs/cut_recordings").rglob("*.log")
    assert "new conference number" in "".join(
        line for log in logs for line in log.read_text().splitlines() if line.startswith("Left out")
    )
    assert project.result()["wer"] < 50
    grid = (project / "results/default/alignments/train/train1.TextGrid").read_text()
    assert f'"{times["train1"][0][0].capitalize()}' in grid
