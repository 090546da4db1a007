"""Taking credentials out of text before it is shown, stored or sent."""

import os
import re
from collections.abc import Iterable

MASK = "***"
SHORTEST_SECRET = 8  # masking shorter values would mangle ordinary words and numbers

_SECRET_VARIABLE = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|PASSWD|API_KEY|ACCESS_KEY)$")
_PATTERNS = [
    # user:password@, where the password may hold a slash that should have been escaped
    re.compile(r"(://)[^\s/:@\[\"<>]*:(?!\d*[/,;')])[^\s@\"<>]{1,512}(?=@)"),
    # A name alone is often a token, but not over SSH.
    re.compile(r"((?<!ssh)://)[^\s/?#\"<>]+(?=@)"),
    re.compile(
        r"((?:[?&]|&amp;)(?:[\w.-]{0,40}(?:token|signature|credential|password|secret|key)"
        r"|sig|auth|jwt|pwd)=)[^\s&#\"'<>\\]+",
        re.IGNORECASE,
    ),
    re.compile(r"(Authorization[\"']?: *[\"']?(?:Bearer|Basic|token) +)[^\s\"']+", re.IGNORECASE),
    re.compile(r"()\b(?:gh[pousr]_\w{20,}|github_pat_\w{20,}|glpat-[\w-]{20,}|ya29\.[\w.-]{20,})"),
]


def environment_secrets() -> list[str]:
    """The values of variables named like `GITHUB_TOKEN` or `DB_PASSWORD`."""
    return [value for name, value in os.environ.items() if _SECRET_VARIABLE.search(name)]


def redact(text: str, secrets: Iterable[str] | None = None) -> str:
    """Mask what looks like a credential, and `secrets` (by default, those in the environment).

    >>> redact("cannot reach https://ada:pw@example.org/a.git?ref=main&token=abc")
    'cannot reach https://***@example.org/a.git?ref=main&token=***'
    >>> redact("ssh://git@example.org/a.git")
    'ssh://git@example.org/a.git'
    """
    known = environment_secrets() if secrets is None else secrets
    for secret in sorted((value.strip() for value in known), key=len, reverse=True):
        if len(secret) >= SHORTEST_SECRET:
            text = text.replace(secret, MASK)
    for pattern in _PATTERNS:
        text = pattern.sub(rf"\g<1>{MASK}", text)
    return text
