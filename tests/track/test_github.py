import json

import pytest

from storage.loopback import Reply, files_holding, serving
from werflow.common.errors import WerflowError
from werflow.tools.track.github import GitHub

TOKEN = "not-a-real-token"


class Api:
    def __init__(self):
        self.faults, self.posted = [], []

    def __call__(self, request):
        body = json.loads(request.body)
        if self.faults:
            return self.faults.pop(0)
        if request.headers["Authorization"] != f"Bearer {TOKEN}":
            return Reply(401)
        if len(body["description"]) > 140:
            return Reply(422)
        self.posted.append((request.path.removeprefix("/repos/team/asr/statuses/"), body["state"]))
        return Reply(201)


@pytest.fixture(autouse=True)
def api(monkeypatch, waits):
    api = Api()
    with serving(api) as url:
        monkeypatch.setenv("GITHUB_API_URL", url)
        monkeypatch.setenv("GITHUB_TOKEN", TOKEN)
        yield api


def test_each_commit_is_pending_and_then_gets_its_verdict(project, api):
    project.track("--github", "team/asr")
    harmful = project.commit("Harm", {"model.txt": "20"})
    broken = project.commit("Break", {"model.txt": "?"})
    project.track("--github", "team/asr")
    verdicts = {project.first: "success", harmful: "failure", broken: "error"}
    assert api.posted == [(c, state) for c in verdicts for state in ("pending", verdicts[c])]


def test_a_refused_status_spoils_nothing_and_is_posted_next_time(project, api, waits):
    api.faults = [Reply(403, b"Resource not accessible")] * 3
    assert project.track("--github", "team/asr") == 0
    assert "warning" in project.said
    assert api.posted == waits == []
    project.track("--github", "team/asr")
    project.track("--github", "team/asr")
    assert api.posted == [(project.first, "success")]


@pytest.mark.parametrize(
    ("fault", "least", "most"),
    [
        (Reply(403, headers={"Retry-After": 9}), 9, 9),
        (Reply(403, headers={"x-ratelimit-remaining": 0, "x-ratelimit-reset": 1030}), 30, 30),
        (Reply(403, b"You have exceeded a secondary rate limit"), 60, 60),
        (Reply(429), 60, 60),
        (Reply(502), 0.5, 1),
        (None, 0.5, 1),
    ],
)
def test_throttling_and_outages_are_waited_out(api, waits, monkeypatch, fault, least, most):
    monkeypatch.setattr("werflow.tools.track.github.time", lambda: 1000)
    api.faults = [fault]
    GitHub.configured("", "team/asr").post("abc", "ok", "long " * 50)
    assert api.posted == [("abc", "success")]
    assert least <= sum(waits) <= most


def test_the_repository_is_read_from_a_github_address_only():
    for address in ("https://github.com/team/asr", "git@github.com:team/asr.git"):
        assert GitHub.configured(address, None).url.endswith("/repos/team/asr/statuses")
    assert GitHub.configured("https://example.org/github.com/team/asr", None) is None


def test_no_credential_reaches_the_command_the_output_or_any_file(project, monkeypatch):
    monkeypatch.setenv("CORPUS_PASSWORD", "opensesame")
    command = "env; echo https://me:swordfish@example.org/lm; echo %WER 5"
    with serving(project.behind_login("Basic bWU6aHVudGVyMg==")) as base:
        url = base.replace("://", "://me:hunter2@") + "/repo.git"
        assert project.track("--github", "team/asr", command=command, url=url) == 0
    assert "GITHUB_TOKEN" not in project.log(project.first)
    assert "CORPUS_PASSWORD=***" in project.log(project.first)
    for secret in (TOKEN, "hunter2", "opensesame", "swordfish"):
        assert files_holding(secret, project.workdir) == []
        assert secret not in project.said


@pytest.mark.parametrize(("status", "cure"), [(422, "pushed"), (404, "name"), (403, "allowed")])
def test_a_refusal_names_its_own_cure(api, status, cure):
    api.faults = [Reply(status)]
    with pytest.raises(WerflowError, match=cure):
        GitHub.configured("", "team/asr").post("abc", "ok", "")
