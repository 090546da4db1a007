import pytest

from werflow.common.errors import WerflowError
from werflow.scoring.tokens import Tokenizer, read_map


@pytest.mark.parametrize(
    ("options", "words", "scored"),
    [
        ({}, "A <sil> b", "A <sil> b"),
        ({"ignore": ["<sil>"]}, "a <sil> <SIL>", "a <SIL>"),
        ({"ignore": ["<SIL>"], "fold_case": True}, "A <sil> <SIL>", "a"),
        ({"mapping": {"a": "b", "b": "c", "q": None}}, "a q b d", "b c d"),
        ({"mapping": {"AO": "AA"}, "fold_case": True}, "ao Aa", "aa aa"),
        ({"mapping": {"cl": "sil", "x": "y"}, "ignore": ["sil", "x"]}, "cl x k", "k"),
        ({"ignore": ["<sil>"], "characters": True}, "你好 <sil> e\u0301t", "你 好 é t"),
    ],
)
def test_what_is_scored(options, words, scored):
    assert Tokenizer(**options)(words.split()) == scored.split()


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("ao aa\n\nq\n", {"ao": "aa", "q": None}),
        (
            "bcl\tvcl\tsil\ndcl\tvcl\tsil\nq\t\t\n",
            {"bcl": "sil", "dcl": "sil", "vcl": "sil", "q": None},
        ),
    ],
)
def test_reading_a_map(tmp_path, text, expected):
    (tmp_path / "map").write_text(text)
    assert read_map(tmp_path / "map") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [("a b\na b c d\n", "map:2: 4 columns"), ("a b\na\n", "map:2: 'a' is mapped to nothing here")],
)
def test_a_bad_map_names_its_line(tmp_path, text, message):
    (tmp_path / "map").write_text(text)
    with pytest.raises(WerflowError, match=message):
        read_map(tmp_path / "map")
