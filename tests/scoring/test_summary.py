import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from werflow.common.errors import WerflowError
from werflow.scoring.bootstrap import interval
from werflow.scoring.errors import Counts, align
from werflow.scoring.summary import alignment_text, read_alignments, summarise

WORDS = st.lists(st.sampled_from(["a", "***", "op", "I", "你好", "no\u00a0break"]), max_size=6)
TRANSCRIPTS = st.dictionaries(st.sampled_from(["u1", "u2", "ref"]), WORDS)


def test_a_summary():
    references = {"b1": ["x", "y"], "a1": ["x", "y", "z"], "a2": ["x"], "a3": ["x", "y"]}
    hypotheses = {"a1": ["x", "q", "z", "z"], "a2": ["x"], "a3": [], "stray": ["x"]}
    found = summarise(references, hypotheses, {"a1": "a", "a2": "a", "a3": "a", "b1": "b"})
    assert json.loads(json.dumps(found, allow_nan=False)) == found
    each = [Counts(3, 1, 0, 1), Counts(1), Counts(2, deletions=2), Counts(2, deletions=2)]
    assert found.pop("interval") == pytest.approx(interval(each))
    rows = [
        (row["speaker"], row["errors"], row["words"], row["missing"])
        for row in found.pop("speakers")
    ]
    assert rows == [("a", 4, 6, 0), ("b", 2, 2, 1)]
    assert found == {
        "wer": 75,
        "errors": 6,
        "words": 8,
        "insertions": 1,
        "deletions": 4,
        "substitutions": 1,
        "utterances": 4,
        "sentence_errors": 3,
        "missing": 1,
    }


def test_columns_line_up_on_a_terminal():
    assert alignment_text({"u": ["你好", "b", "end"]}, {"u": ["hi", "b"]}).splitlines() == [
        "u ref  你好  b  end",
        "u hyp   hi   b  ***",
        "u op    S    C   D",
        "u #csid 1 1 0 1",
    ]


@settings(derandomize=True, deadline=None, max_examples=60)
@given(TRANSCRIPTS, TRANSCRIPTS)
def test_alignments_read_back_exactly(tmp_path_factory, references, hypotheses):
    path = tmp_path_factory.mktemp("alignments") / "per_utt"
    path.write_text(alignment_text(references, hypotheses), "utf-8")
    expected = {utt: align(words, hypotheses.get(utt, [])) for utt, words in references.items()}
    assert read_alignments(path) == expected


@pytest.mark.parametrize(
    "damaged",
    [
        "v ref a\nv hyp a\n",
        "v ref a b\nv hyp a\nv op C\nv #csid 1 0 0 0\n",
        "v ref a\nv hyp a\nv op X\nv #csid 1 0 0 0\n",
        "v ref a\nw hyp a\nv op C\nv #csid 1 0 0 0\n",
    ],
)
def test_damaged_alignments_name_their_line(tmp_path, damaged):
    (tmp_path / "per_utt").write_text(alignment_text({"u": ["a"]}, {}) + damaged)
    with pytest.raises(WerflowError, match="per_utt:5: expected"):
        read_alignments(tmp_path / "per_utt")
