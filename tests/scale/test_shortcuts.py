"""The quick ways through common input agree with the general ones."""

from hypothesis import given, settings
from hypothesis import strategies as st

from support import write_table
from werflow.common.errors import Problems
from werflow.corpus.datadir import read_columns
from werflow.corpus.text import single_spaced, split_words


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.text("ae \t\x1c\xa0\u0301\u2000\u200b") | st.text())
def test_single_spacing_is_splitting_and_joining(text):
    assert single_spaced(text) == " ".join(split_words(text))


def test_a_table_gives_the_same_lines_in_any_order(tmp_path):
    write_table(tmp_path / "table", {"a": "one", "": "", "b": "two  words", "c": ""})
    columns = read_columns(tmp_path / "table", Problems())
    assert columns.of(["a", "b", "c"]) == ([1, 3, 4], ["one", "two  words", ""])
    assert columns.of(["b", "x", "a"]) == ([3, 0, 1], ["two  words", "", "one"])
