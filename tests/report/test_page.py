import re
import socket

import numpy as np
import pytest
import soundfile

from report.browser import PROGRAM, Browser
from support import write_table
from werflow.alignment.folder import COLUMNS
from werflow.common.files import write_json
from werflow.common.spreadsheet import csv_text
from werflow.pipeline.report import TEMPLATE
from werflow.report import charts, clips, mistakes, page
from werflow.report.clips import AudioDataset, ClipFolder, write_clips
from werflow.report.run import FinishedRun

MARKUP = ["<script>document.title='ran'</script>", '"><img/src=x>', "{{7*7}}", "&amp;", "=1+1"]


def render(folder, provenance=None, quality=()):
    picture = folder.path / "chart.png"
    charts.save("wer", FinishedRun(), picture)
    dataset = AudioDataset(str(folder.path / "data"), commands=True)
    index = folder.path / "report.clips/index.json"
    index.parent.mkdir(exist_ok=True)
    tables = ([(path, dataset) for path in paths] for paths in (folder.alignments, quality))
    write_json(index, write_clips(*tables, index.parent))
    pictures = dict.fromkeys(charts.CHARTS, str(picture))
    shown = folder.run, folder.alignments, quality, index, pictures
    return page.render(str(TEMPLATE), *shown, provenance or {}, tables={})


def record(folder, *pitches, seconds=1.0):
    """A recording of one tone after another."""
    times = np.arange(int(8000 * seconds)) / 8000
    tones = [0.5 * np.sin(2 * np.pi * pitch * times) for pitch in pitches]
    soundfile.write(folder.path / "tones.wav", np.concatenate(tones), 8000)
    return str(folder.path / "tones.wav")


def dataset(folder, commands=True, **sources):
    write_table(folder.path / "data/wav.scp", sources)
    return AudioDataset(str(folder.path / "data"), commands)


def test_the_worst_have_the_most_errors():
    aligned = {f"u{n}": [("a", "b")] * n + [("c", "c")] for n in range(30)}
    aligned["short"] = [("a", None)] * 29
    assert [each.id for each in mistakes.worst(aligned)][:3] == ["short", "u29", "u28"]
    assert mistakes.worst({"right": [("a", "a")], "silent": []}) == []


def test_a_clip_is_its_segment_of_the_recording(folder):
    source = dataset(folder, tape=f"cat '{record(folder, 300, 900, 1500)}' |")
    write_table(folder.path / "data/segments", {"middle": "tape 1 2"})
    samples, rate = soundfile.read(folder.path / ClipFolder(folder.path).add(source, "middle").file)
    assert len(samples) / rate == pytest.approx(1, abs=0.1)
    assert np.abs(np.fft.rfft(samples, rate)).argmax() == 900


def test_a_suspect_that_was_cut_from_a_recording_is_played_and_stays_text(folder):
    dataset(folder, tape=record(folder, 300, 900, 1500))
    table = folder.path / "q.csv"
    row = ["tape#00002", "ann", "tape", 1, 2, 9.5, 1.25, 4, "", "", " ".join(MARKUP[::-1])]
    table.write_text(csv_text([COLUMNS.split(), row]))
    text = render(folder, quality=[str(table)])
    assert '<p dir="auto">=1+1 &amp;amp; {{7*7}}' in text
    samples, rate = soundfile.read(folder.path / re.search(r'<audio .* src="(.*)"', text)[1])
    assert np.abs(np.fft.rfft(samples, rate)).argmax() == 900
    assert len(samples) / rate == pytest.approx(1, abs=0.1)


def test_a_command_that_the_run_does_not_use_is_not_run(folder):
    source = dataset(folder, commands=False, u=f"touch '{folder.path}/ran' |")
    assert "command" in ClipFolder(folder.path).add(source, "u").note
    assert not (folder.path / "ran").exists()


def test_audio_is_cut_and_then_left_out_once_the_budget_is_spent(folder, monkeypatch):
    monkeypatch.setattr(clips, "LONGEST", 1.0)
    tone, written = record(folder, 440, seconds=3), ClipFolder(folder.path, budget=1)
    source = dataset(folder, u=tone, v=tone)
    first, second = written.add(source, "u"), written.add(source, "v")
    assert soundfile.info(folder.path / first.file).duration == pytest.approx(1, abs=0.1)
    assert first.note == "The first 1 s."
    assert not second.file
    assert "left out" in second.note


def test_missing_audio_and_transcripts_are_explained(folder):
    dataset(folder, gone="/no/such/file.wav")
    folder.score(
        "mlp", "test", {"gone": ["a"], "unlisted": ["a"]}, {"gone": ["b"]}, unit="character"
    )
    folder.score("mlp", "blind", {}, {})
    text = render(folder)
    assert "<audio" not in text
    assert "/no/such" not in text
    assert "WER" not in text
    for words in (
        "could not be read",
        "has no audio",
        "mlp/blind was decoded",
        "1 of 2 utterances",
    ):
        assert words in text


def test_energy_is_shown_only_where_a_gpu_was_measured(folder):
    folder.job("train_chunk", 0, 72)
    folder.samples(0, 72, gpus=1)
    assert "<td>2.000</td>" in render(folder)
    folder.run = FinishedRun(record_files=folder.run.record_files)
    assert "No GPU was measured" in render(folder)


def test_credentials_and_host_names_stay_off_the_page(folder, monkeypatch):
    monkeypatch.setenv("LAB_TOKEN", "from-the-environment")
    monkeypatch.setattr(socket, "gethostname", lambda: "gpu17.lab.example.org")
    folder.score("mlp", "dev", {"from-the-environment": ["a"]}, {})
    config = {
        "lm": "https://ada:hunter22@files.example.org/lm.gz?token=signed",
        "repository": "git@code.example.org:asr/models.git",
        "dir": "/net/gpu17/corpus",
        "options": {"api_key": "in-the-options"},
        "encoder": None,
        "use": {"train": ["train"]},
    }
    experiment = {"config": config, "minutes": {"train": 20}}
    text = render(folder, {"hostname": "login3", "experiments": {"mlp": experiment}})
    private = ["from-the-env", "hunter22", "signed", "example.org", "gpu17", "in-the-opt", "login3"]
    assert [word for word in private if word in text] == []
    assert all(word in text for word in ("/lm.gz", "asr/models.git", "/corpus"))


@pytest.mark.skipif(not PROGRAM, reason="chromium is not on PATH")
def test_in_a_browser(folder, tmp_path):
    key = "<b>id</b>" + "x" * 90
    dataset(folder, **{key: record(folder, 440, seconds=2)})
    said, heard = [*MARKUP, "one", "two"], ["zero", *MARKUP, "won"]
    folder.score("mlp", "dev", {key: said}, {key: heard})
    folder.score("mlp", "test", {key: said * 9}, {key: MARKUP[::-1]}, {key: MARKUP[1]})
    folder.job("train_chunk", 0, 5)
    path = tmp_path / "report.html"
    path.write_text(render(folder, {MARKUP[0]: {"list": MARKUP, "long": "y" * 200}}), "utf-8")
    browser = Browser(tmp_path / "profile")
    try:
        browser.open(path)
        browser.ask("document.querySelectorAll('details').forEach(each => each.open = true)")
        assert browser.ask("document.querySelectorAll('script, b, img:not([alt])').length") == 0
        assert browser.ask("document.querySelector('.id').textContent") == key
        columns = browser.ask(
            "[...document.querySelector('.aligned').children].map(column =>"
            " [column.className, ...[...column.children].map(cell => cell.textContent)])"
        )
        assert columns[:6] == [["I", "", "zero"], *(["C", word, word] for word in MARKUP)]
        assert sorted(column[0] for column in columns[6:]) == ["D", "S"]
        assert browser.ask("[...document.images].filter(i => i.naturalWidth).length") == 7
        played = browser.ask(
            "(async player => { await player.play();"
            " await new Promise(done => player.ontimeupdate = done);"
            " return [player.duration, player.webkitAudioDecodedByteCount]"
            "})(document.querySelector('audio'))"
        )
        assert played[0] == pytest.approx(2, abs=0.2)
        assert played[1] > 0
        for width in (1400, 360):
            browser.resize(width)
            assert browser.ask("document.documentElement.scrollWidth") <= width
        urls = {event["request"]["url"] for event in browser.heard("Network.requestWillBeSent")}
        files = {file.as_uri() for file in [path, *tmp_path.glob("report.clips/*.mp3")]}
        assert {url for url in urls if not url.startswith("data:")} == files
        assert browser.heard("Log.entryAdded") == []
    finally:
        browser.close()
