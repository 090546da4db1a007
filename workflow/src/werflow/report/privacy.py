"""Settings and provenance without the credentials and machine names that they may hold."""

import re
import socket
from typing import Any

from werflow.common.redact import MASK, redact

_PRIVATE_KEY = re.compile(
    r"(^|[_-])(token|secret|password|passwd|credentials?|(api|access)[_-]?key|host(_?name)?)$", re.I
)
_ADDRESS = re.compile(r"(?<=://)[^\s/?#]+|\b[\w.-]+@[\w.-]+(?=:)")


def _text(text: str) -> str:
    host = socket.gethostname()
    text = _ADDRESS.sub(MASK, redact(text))
    for name in filter(None, (host, host.partition(".")[0])):
        text = re.sub(rf"(?<![^\W_]){re.escape(name)}(?![^\W_])", MASK, text)
    return text


def shareable(value: Any) -> Any:
    """The value without credentials and host names, fit for a page that is shared.

    >>> shareable({"lm": ["https://ada:pw@files.example.org/lm.gz"], "api_key": "abc", "lr": 0.1})
    {'lm': ['https://***/lm.gz'], 'api_key': '***', 'lr': 0.1}
    """
    if isinstance(value, dict):
        return {
            _text(key): MASK if inner and _PRIVATE_KEY.search(key) else shareable(inner)
            for key, inner in value.items()
        }
    if isinstance(value, list):
        return [shareable(inner) for inner in value]
    return _text(value) if isinstance(value, str) else value
