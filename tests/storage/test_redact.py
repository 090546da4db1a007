import pytest

from werflow.common.redact import redact


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://me:hunter2@example.org/a", "https://***@example.org/a"),
        ("'https://tok3n@example.org:8443/a'", "'https://***@example.org:8443/a'"),
        ("https://me:p@ss@example.org/a", "https://***@example.org/a"),
        ("https://me:pa/ss@example.org/a", "https://***@example.org/a"),
        ("https://me@example.org:pw@example.org/a", "https://***@example.org/a"),
        ("ssh://me:hunter2@example.org/a", "ssh://***@example.org/a"),
        ("/a?X-Goog-Signature=0f&X-Goog-Date=1", "/a?X-Goog-Signature=***&X-Goog-Date=1"),
        ('"/a?v=1&amp;sig=abc%3D"', '"/a?v=1&amp;sig=***"'),
        ("{'Authorization': 'Bearer abc.def'}", "{'Authorization': 'Bearer ***'}"),
        ("using ghp_" + "a1" * 18 + ".", "using ***."),
    ],
)
def test_credentials_are_masked_once_and_for_all(text, expected):
    assert redact(text) == expected
    assert redact(expected) == expected


@pytest.mark.parametrize(
    "text",
    [
        "git@example.org:team/asr.git",
        "https://example.org:8443/models/asr@v2?ref=main",
        "http://[::1]:80/a@b",
        '{"url":"https://example.org","contact":"a@example.org"}',
        "%WER 6.86 [ 53 / 773, 13 ins, 2 del, 38 sub ] default/test",
    ],
)
def test_other_text_is_left_alone(text):
    assert redact(text) == text


def test_secrets_come_from_the_environment_unless_given(monkeypatch):
    monkeypatch.setenv("CORPUS_TOKEN", "opensesame")
    monkeypatch.setenv("SHORT_TOKEN", "1")
    monkeypatch.setenv("TOKENIZERS_PARALLELISM", "disabled")
    assert redact("1 opensesame disabled") == "1 *** disabled"
    assert redact("1 opensesame disabled", ["disabled"]) == "1 opensesame ***"
