"""Commit statuses on GitHub."""

import os
import re
from dataclasses import dataclass, field
from time import time
from typing import Self

import requests

from werflow.common.errors import WerflowError
from werflow.remote.storage.retry import (
    TIMEOUT,
    TRANSIENT_STATUSES,
    Transient,
    back_off,
    retry_after,
)

STATES = {"ok": "success", "regression": "failure", "failed": "error", "running": "pending"}
LONGEST_DESCRIPTION = 140
ATTEMPTS = 3


@dataclass(frozen=True)
class GitHub:
    """A client that posts commit statuses to one repository."""

    url: str
    token: str = field(repr=False)

    @classmethod
    def configured(cls, address: str, name: str | None) -> Self | None:
        """The client, if there is a token and a repository that was named or is on github.com."""
        token = (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN") or "").strip()
        if name and not re.fullmatch(r"[\w.-]+/[\w.-]+", name):
            raise WerflowError("--github: give the repository as OWNER/NAME.")
        if name and not token:
            raise WerflowError("--github needs a token. Put it in GITHUB_TOKEN.")
        hosted = re.fullmatch(
            r"(?:https://|(?:ssh://)?git@)github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?", address
        )
        name = name or (hosted[1] if hosted else None)
        api = (os.environ.get("GITHUB_API_URL") or "https://api.github.com").rstrip("/")
        return cls(f"{api}/repos/{name}/statuses", token) if name and token else None

    def post(self, commit: str, status: str, description: str) -> None:
        # Characters beyond the basic plane are refused too.
        description = re.sub("[\U00010000-\U0010ffff]", "?", description)
        if len(description) > LONGEST_DESCRIPTION:
            description = description[: LONGEST_DESCRIPTION - 3] + "..."
        body = {"state": STATES[status], "description": description, "context": "werflow/wer"}
        for attempt in range(1, ATTEMPTS + 1):
            try:
                return self._send(commit, body)
            except Transient as failure:
                if not back_off(failure, attempt, ATTEMPTS):
                    raise WerflowError(str(failure)) from None
        return None

    def _send(self, commit: str, body: dict[str, str]) -> None:
        try:
            response = requests.post(
                f"{self.url}/{commit}", json=body, auth=self._sign, timeout=TIMEOUT
            )
        except (requests.RequestException, ValueError) as error:
            raise Transient(f"GitHub cannot be reached ({type(error).__name__})") from None
        answer = f"GitHub answered {response.status_code}"
        if (wait := _throttled_for(response)) is not None:
            raise Transient(f"{answer}, a rate limit", wait)
        if response.status_code in TRANSIENT_STATUSES:
            raise Transient(answer)
        if response.status_code == 422:
            raise WerflowError(
                f"{answer}: it lacks the commit, or refuses the status. Is it pushed?"
            )
        if response.status_code == 404:  # also for a private repository that the token cannot see
            raise WerflowError(f"{answer}; check the repository's name, and that the token sees it")
        if response.status_code != 201:
            raise WerflowError(f"{answer}; the token must be allowed to write commit statuses")

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        """Add the token, as `auth`: a login in ~/.netrc would replace a plain header."""
        request.headers["Authorization"] = f"Bearer {self.token}"
        request.headers["Accept"] = "application/vnd.github+json"
        return request


def _throttled_for(response: requests.Response) -> float | None:
    if response.status_code not in (403, 429):
        return None
    if (wait := retry_after(response.headers)) is not None:
        return wait
    reset = response.headers.get("x-ratelimit-reset", "")
    if response.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, int(reset) - time())
    # Any other 403 is a lack of permission, which waiting does not cure.
    return 60.0 if response.status_code == 429 or "rate limit" in response.text.lower() else None
