"""What is kept out of summaries and printed commands."""

import re
from typing import Any

from werflow.common.redact import MASK, environment_secrets, redact
from werflow.report.privacy import shareable

_IP_ADDRESS = re.compile(r"(?<![\w.])\d{1,3}(\.\d{1,3}){3}(?!\w|\.\d)")


def _is_private(name: str) -> bool:
    return list(shareable({name.rpartition(".")[2]: 1}).values()) == [MASK]


def without_secrets(settings: dict[str, Any]) -> dict[str, Any]:
    """The settings, with the values of secret-looking names masked.

    >>> without_secrets({"store.api_key": "abc", "store": {"token": 5}, "lr": 0.1})
    {'store.api_key': '***', 'store': {'token': '***'}, 'lr': 0.1}
    """
    inner = {n: without_secrets(v) if isinstance(v, dict) else v for n, v in settings.items()}
    return {name: MASK if _is_private(name) else value for name, value in inner.items()}


def secrets_in(settings: dict[str, Any]) -> list[str]:
    secrets = [str(value) for name, value in settings.items() if _is_private(name)]
    nested = (value for value in settings.values() if isinstance(value, dict))
    return secrets + [secret for value in nested for secret in secrets_in(value)]


def scrub(text: str, settings: dict[str, Any]) -> str:
    return redact(text, environment_secrets() + secrets_in(settings))


def anonymous(value: Any, settings: dict[str, Any]) -> Any:
    """The value without credentials, host names or addresses.

    >>> anonymous({"error": ["10.1.2.3:8470 refused open-sesame"]}, {"token": "open-sesame"})
    {'error': ['***:8470 refused ***']}
    """
    if isinstance(value, dict):
        return {name: anonymous(inner, settings) for name, inner in value.items()}
    if isinstance(value, list):
        return [anonymous(inner, settings) for inner in value]
    if isinstance(value, str):
        return _IP_ADDRESS.sub(MASK, shareable(scrub(value, settings)))
    return value
