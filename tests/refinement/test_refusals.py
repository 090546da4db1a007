import pytest

ARPA = "\\data\\\nngram 1=3\n\\1-grams:\n-1 <s>\n-1 </s>\n-1 ZZZ\n\\end\\\n"
TWO = {"experiments": {"a": {}, "b": {"seed": 2}}}


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"features": {"type": "fmllr", "deltas": 1}}, "set deltas under gmm.features"),
        ({"features": {"type": "fmllr"}, "gmm": {"last": "lda"}}, "fmllr features need `sat`"),
        ({"gmm": {"features": {"type": "fmllr"}}}, "cannot start from fmllr"),
        ({"perturb": {"speeds": [9]}}, "perturb.speeds.0"),
        ({"rescore": {"lm": "absent.arpa"}}, "absent.arpa"),
        ({"rescore": {"lm": "other.arpa"}}, "same language"),
        ({"rescore": {"lm": "other.arpa", "replaces": "G.fst"}}, "goes with a given `graph`"),
        (TWO | {"combine": {"ab": ["a", "bb"]}}, "no experiment is named 'bb'. Did you mean"),
        (TWO | {"combine": {"a": ["a", "b"]}}, "results/a is an experiment's"),
        (TWO | {"combine": {"gmm": ["a", "b"]}}, "results/gmm has another use"),
        (TWO | {"combine": {"ab": ["a"]}}, "combine.ab"),
        (
            {"experiments": {"a": {}, "b": {"use": {"test": []}}}, "combine": {"ab": ["a", "b"]}},
            "differ in their dev and test sets",
        ),
    ],
)
def test_from_audio(project, change, said):
    (project / "other.arpa").write_text(ARPA)
    project.configure(**change)
    assert said in project.problems()


@pytest.mark.parametrize(
    ("change", "said"),
    [
        ({"features": {"type": "fmllr"}}, "`type: fmllr` needs GMMs trained here"),
        ({"realign": 1}, "realign: this needs GMMs trained here"),
        ({"perturb": {"volume": 6}}, "perturb: this needs GMMs trained here"),
        ({"rescore": {"lm": "other.arpa"}}, "name the G.fst"),
        ({"rescore": {"lm": "other.arpa", "replaces": "other.arpa"}}, "other.arpa"),
    ],
)
def test_from_a_kaldi_experiment(kaldi_project, change, said):
    (kaldi_project / "other.arpa").write_text(ARPA)
    kaldi_project.configure(**change)
    assert said in kaldi_project.problems()
