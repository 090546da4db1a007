"""The charts and the report as the workflow makes them, from real speech."""

import base64
import re
import shutil
import sys

import pytest
import soundfile

from support import ROOT

pytestmark = pytest.mark.xdist_group("reported")  # or each worker would make a report

CHARTS = "workflow/src/werflow/report/charts/style.py"
TEMPLATE = "workflow/src/werflow/report/page.html.j2"


@pytest.fixture(scope="module")
def reported(trained, tmp_path_factory):
    project = trained.copy(tmp_path_factory.mktemp("reported") / "my project")
    assert not (project / "results/charts").exists()
    project.werflow("run", "--cores", "1")
    return project


def assert_holds_the_charts(page, project):
    pictures = {chart.read_bytes() for chart in (project / "results/charts").iterdir()}
    assert len(pictures) == 7
    for picture in pictures:
        assert base64.b64encode(picture).decode() in page


def test_the_default_target_reports_the_scores_with_each_utterances_own_audio(reported):
    text = (reported / "results/report.html").read_text("utf-8")
    for line in (reported / "results/wer.txt").read_text().splitlines():
        _, rate, *_, name = line.split()
        assert re.search(rf">{name}</a></td>\s*<td[^>]*>{rate}<", text)
    assert_holds_the_charts(text, reported)
    clips = re.findall(r'aria-label="([^"]+)" src="(report.clips/[^"]+)"', text)
    assert len(clips) == text.count('class="utterance"') > 0
    assert set(re.findall(r"data:([\w/]+);", text)) == {"image/png"}
    for key, file in clips:
        seconds = soundfile.info(reported / "results" / file).duration
        assert seconds == pytest.approx(
            soundfile.info(reported / f"audio/{key}.flac").duration, abs=0.1
        )
    assert "<td>train_chunk</td><td>6</td>" in text
    assert reported.result()["overlap"]["speakers"] == 0
    assert re.search(r"<td>test <span.*\s*<td>\d+ of 16</td>\s*<td>0 of 4</td>", text)


def test_clips_are_uploaded_only_on_request(reported, tmp_path):
    project = reported.copy(tmp_path / "my project")
    for asked in (False, True):
        project.configure(upload="gs://bucket/prefix", upload_clips=asked)
        makers = {file.maker.rule for file in project.steps("upload")[0].files}
        assert "report" in makers
        assert ("clips" in makers) == asked


def test_it_plays_the_worst_transcripts_and_leaves_an_export(reported):
    section = (reported / "results/report.html").read_text("utf-8").partition('"transcripts"')[2]
    tables = (reported / f"results/default/alignments/{s}/quality.csv" for s in ("train", "dev"))
    worst = [row.split(",")[0] for table in tables for row in table.read_text().splitlines()[1:11]]
    assert re.findall(r'aria-label="([^"]+)"', section) == worst
    assert (reported / "results/default/export/gmm.tree").stat().st_size


def test_edits_to_the_charts_or_the_page_repeat_nothing_else(reported, tmp_path):
    for name in ("workflow", "profiles", "envs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copy(ROOT / "Snakefile", tmp_path)

    def pending():
        command = [sys.executable, "-m", "snakemake", "-s", tmp_path / "Snakefile", "-n", "-c1"]
        return set(re.findall(r"^(?:local)?rule (\w+):", reported.command(command).stdout, re.M))

    assert pending() == set()
    with open(tmp_path / TEMPLATE, "a") as template:
        template.write("<p>More</p>")
    assert pending() == {"report", "all"}
    shutil.copy(ROOT / TEMPLATE, tmp_path / TEMPLATE)
    with open(tmp_path / CHARTS, "a") as code:
        code.write("DPI = 100\n")
    assert pending() == {"charts", "report", "all"}


def test_snakemakes_own_report_holds_the_charts(reported, tmp_path):
    reported.werflow("run", "--cores", "1", "--report", tmp_path / "own.html")
    assert_holds_the_charts((tmp_path / "own.html").read_text("utf-8"), reported)
