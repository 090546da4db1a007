import json
import re
from pathlib import Path

import pytest

from werflow.cli.compare import compare
from werflow.common.errors import WerflowError
from werflow.scoring.summary import alignment_text

SAID = {f"u{n:02}": ["one", "two", "three", "four"] for n in range(40)}


def decoded(folder, errors, said=SAID):
    """`errors` gives the number of words that each utterance loses."""
    Path(folder).mkdir(parents=True)
    heard = {key: words[errors(n) :] for n, (key, words) in enumerate(said.items())}
    Path(folder, "alignment.txt").write_text(alignment_text(said, heard))
    Path(folder, "score.json").write_text(json.dumps({"unit": "word"}))


@pytest.fixture(autouse=True)
def results(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    decoded("results/base/decode/test", lambda n: n % 4)


def test_the_command_agrees_with_wer_txt(trained):
    printed = trained.werflow("compare", "gmm", "default").stdout
    for line in (trained / "results/wer.txt").read_text().splitlines():
        figures, _, name = line.rpartition(" ")
        system, scored = name.split("/")
        label = {"gmm": "A", "default": "B"}[system]
        assert f"{label}  {figures} results/{system}/decode/{scored}\n" in printed
    assert f"{trained.result()['wer'] - trained.result('gmm/test')['wer']:+.2f} points" in printed


def test_pairing_shows_a_steady_gain_however_the_utterances_vary(capsys):
    decoded("other/results/old/decode/test", lambda n: n % 4 + 1)
    for spelling in ("other/results/old/decode/test", "other/results/old"):
        compare(spelling, "base/test")
        printed = capsys.readouterr().out
        assert "-25.00 points, 95% interval [-25.00, -25.00]: B is better" in printed


def test_errors_in_other_places_are_no_clear_difference(capsys):
    decoded("results/new/decode/test", lambda n: 3 - n % 4)
    compare("base", "new")
    verdict = r"\+0\.00 points, 95% interval \[(\S+), (\S+)\]: no clear difference"
    ends = map(float, re.search(verdict, capsys.readouterr().out).groups())
    half = 1.96 * 25 * 5**0.5 / 40**0.5  # 40 differences of 3, 1, -1 and -3 words in 4
    assert list(ends) == pytest.approx([-half, half], abs=1.25)  # the rates move in such steps


@pytest.mark.parametrize("change", [{"u07": ["one", "two", "three", "five"]}, {"u99": ["one"]}])
def test_different_references_are_refused(change):
    decoded("results/new/decode/test", lambda n: 0, SAID | change)
    with pytest.raises(WerflowError, match=f"different references.*{next(iter(change))}"):
        compare("base", "new")


def test_unknown_names_and_unscored_sets_are_explained():
    decoded("results/raw/decode/test", int, {})
    for a, b, message in [
        ("bsae", "base", "Did you mean 'base'"),
        ("base/tset", "base", "Did you mean 'test'"),
        ("raw", "raw", "share no set with transcripts"),
    ]:
        with pytest.raises(WerflowError, match=message):
            compare(a, b)
