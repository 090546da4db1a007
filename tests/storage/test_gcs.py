"""Against the emulator, behind a relay that adds the faults and the rules that it lacks."""

import hashlib
import http.client
import json
import os
import random
import re
import runpy
import threading
from functools import partial
from http.server import HTTPServer
from pathlib import Path
from urllib.parse import parse_qs, quote, unquote, urlsplit

import google.auth
import pytest
from gcp_storage_emulator.handlers.buckets import create_bucket
from gcp_storage_emulator.server import RequestHandler
from gcp_storage_emulator.storage import Storage
from google.auth.credentials import Credentials
from google.oauth2.reauth import refresh_grant

from storage.loopback import Reply, Request, running, serving
from werflow.common.errors import WerflowError
from werflow.remote.storage import fetch, gcs, result_files, upload

URL = "gs://bucket/runs/1"
TOKEN = b'{"access_token": "made-up", "expires_in": 3600}'
MODEL = random.Random(0).randbytes(60_000)
RESULTS = {
    "wer.txt": b"%WER 6.86 [ 53 / 773, 13 ins, 2 del, 38 sub ] default/test\n",
    "default/model.safetensors": MODEL,
    "default/work/é b#1?.txt": b"only the top work folder is left out\n",
    "empty.log": b"",
    **{f"charts/{number}.png": bytes([number]) * 100 for number in range(8)},
}
BUSY = Reply(503, b'{"error": {"message": "busy"}}')


class Cloud:
    def __init__(self, address):
        self.address, self.lock = address, threading.Lock()
        self.fault = lambda request: self.relay(request)
        self.received = []

    def __call__(self, request):
        with self.lock:
            return self.fault(request)

    def once(self, matches, *faults):
        """Answer the next matching requests with these replies, or functions that make one."""
        left = list(faults)

        def fault(request):
            chosen = left.pop(0) if left and matches(request) else self.relay
            return chosen(request) if callable(chosen) else chosen

        self.fault = fault
        return left

    def ask(self, method, path, body=b"", headers=()):
        connection = http.client.HTTPConnection(self.address)
        connection.request(method, path, body, dict(headers))
        with connection.getresponse() as response:
            return Reply(response.status, response.read(), dict(response.headers))

    def relay(self, request):
        query = parse_qs(urlsplit(request.path).query)
        if name := uploaded(request):
            found = self.ask("GET", f"/b/bucket/o/{quote(name, safe='')}")
            generation = json.loads(found.body)["generation"] if found.status == 200 else 0
            if query["ifGenerationMatch"] != [str(generation)]:
                return Reply(412, b'{"error": {"message": "conditionNotMet"}}')
            self.received.append(name.removeprefix("runs/1/"))
        reply = self.ask(request.method, request.path, request.body, request.headers.items())
        if "prefix" in query and reply.status == 200:
            items, start = json.loads(reply.body).get("items", []), int(*query.get("pageToken", []))
            more = {"nextPageToken": str(start + 5)} if items[start + 5 :] else {}
            return Reply(200, json.dumps({"items": items[start : start + 5], **more}).encode())
        return reply

    def objects(self):
        items = json.loads(self.ask("GET", "/b/bucket/o").body).get("items", [])
        return {item["name"].removeprefix("runs/1/") for item in items}

    def put(self, name, data):
        self.ask("POST", f"/upload/storage/v1/b/bucket/o?uploadType=media&name={name}", data)


def uploaded(request: Request):
    name = request.method == "POST" and re.search(rb'"name": (".*?")', request.body)
    return json.loads(name[1]) if name else None


@pytest.fixture(autouse=True)
def cloud(monkeypatch):
    monkeypatch.setattr(google.auth, "default", lambda **_: pytest.fail("sought credentials"))
    monkeypatch.setattr(gcs, "RETRY", gcs.RETRY.with_delay(0.001, 0.01))
    # The library would look the bucket up in a thread that outlives the servers.
    monkeypatch.setenv("DISABLE_GCS_PYTHON_CLIENT_OTEL_BUCKET_METADATA", "true")
    storage = Storage(use_memory_fs=True)
    create_bucket("bucket", storage)
    with running(HTTPServer(("127.0.0.1", 0), partial(RequestHandler, storage))) as address:
        cloud = Cloud(address)
        with serving(cloud) as url:
            monkeypatch.setenv("STORAGE_EMULATOR_HOST", url)
            yield cloud


@pytest.fixture
def impatient(cloud, monkeypatch):
    monkeypatch.setattr(gcs, "RETRY", gcs.RETRY.with_timeout(0.05))


@pytest.fixture
def root(tmp_path):
    unsent = {"work/chunk.npy": b"x", ".wer.txt.part": b"x", "default/.state/a": b"x"}
    unsent["report.clips/a.mp3"] = b"somebody's speech"
    for name, data in (RESULTS | unsent).items():
        (tmp_path / "results" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "results" / name).write_bytes(data)
    return tmp_path / "results"


def send(root, url=URL):
    return upload(root, result_files(root), url, root / "upload.json")


def download(root, name, sha256=None):
    fetch(f"{URL}/{name}", root.parent / "copy", sha256)
    return (root.parent / "copy").read_bytes()


def test_an_upload_cut_midway_and_repeated_downloads_byte_identical(cloud, root, impatient):
    cloud.fault = lambda request: cloud.relay(request) if len(cloud.received) < 5 else None
    with pytest.raises(WerflowError, match=r"no connection.*sends only the rest"):
        send(root)
    arrived = cloud.objects()
    assert len(arrived) == 5
    assert not (root / "upload.json").exists()

    cloud.fault = cloud.relay
    assert set(send(root)) == set(RESULTS) - arrived
    assert sorted(cloud.received) == sorted([*RESULTS, "upload.json"])
    assert cloud.received[-1] == "upload.json"
    manifest = download(root, "upload.json")
    assert manifest == (root / "upload.json").read_bytes()
    files = json.loads(manifest)["files"]
    assert {file["name"]: download(root, file["name"], file["sha256"]) for file in files} == RESULTS


def test_only_changes_are_sent_and_no_manifest_is_ever_untrue(cloud, root):
    send(root)
    cloud.received.clear()
    assert send(root) == cloud.received == []
    (root / "charts/7.png").write_bytes(b"\xff" * 100)
    cloud.once(uploaded, Reply(403, b'{"error": {"message": "no"}}'))
    with pytest.raises(WerflowError, match=r"charts/7.png: .*403: access is denied"):
        send(root)
    assert cloud.objects() == set(RESULTS)
    assert not (root / "upload.json").exists()
    send(root)
    assert cloud.received == ["charts/7.png", "upload.json"]


@pytest.mark.parametrize("method", ["GET", "POST"])
def test_throttling_server_errors_and_hang_ups_are_retried(cloud, root, method):
    left = cloud.once(lambda request: request.method == method, Reply(429), Reply(500), BUSY, None)
    send(root)
    assert not left
    assert cloud.objects() == {*RESULTS, "upload.json"}


def test_a_lost_answer_is_no_conflict_but_a_rival_is(cloud, root):
    def lose_answer(request):
        cloud.relay(request)

    def let_rival_in(request):
        cloud.put(uploaded(request), b"rival")
        return cloud.relay(request)

    cloud.once(uploaded, lose_answer)
    send(root)
    assert sorted(cloud.received) == sorted([*RESULTS, "upload.json"])
    (root / "wer.txt").write_text("new")
    cloud.once(uploaded, let_rival_in)
    with pytest.raises(WerflowError, match=r"wer\.txt: something else wrote"):
        send(root)
    assert download(root, "wer.txt") == b"rival"


def test_bytes_damaged_on_the_way_up_are_not_stored(cloud, root):
    def damage(request):
        request.body = request.body.replace(b"6.86", b"0.86")
        return cloud.relay(request)

    cloud.once(lambda request: b"%WER" in request.body, damage)
    with pytest.raises(WerflowError, match=r"wer\.txt: .*400"):
        send(root)
    assert not {"wer.txt", "upload.json"} & cloud.objects()


def test_a_large_growing_file_goes_in_chunks_as_it_was_when_checksummed(cloud, root, monkeypatch):
    monkeypatch.setattr(gcs, "CHUNK", 4 * 2**20)
    data = MODEL * 150
    (root / "big").write_bytes(data)

    def grow(request):
        with open(root / "big", "ab") as stream:
            stream.write(b"more")
        return cloud.relay(request)

    left = cloud.once(lambda request: request.method == "PUT", grow, BUSY)
    upload(root, [root / "big"], URL, root / "upload.json")
    assert not left
    assert download(root, "big") == data


def test_a_file_with_a_credential_stops_the_upload(cloud, root):
    (root / "wer.json").write_text('{\n"lm": "https://me:hunter2@example.org/lm.gz"}')
    with pytest.raises(WerflowError, match=r"wer\.json:2: this holds a credential"):
        send(root)
    assert cloud.objects() == set()


def test_without_credentials_an_upload_says_how_to_log_in(root, monkeypatch):
    def none_found(**_):
        raise google.auth.exceptions.DefaultCredentialsError

    monkeypatch.setenv("API_ENDPOINT_OVERRIDE", os.environ["STORAGE_EMULATOR_HOST"])
    send(root)
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setattr(google.auth, "default", none_found)
    with pytest.raises(WerflowError, match="gcloud auth application-default login"):
        send(root)
    assert download(root, "wer.txt") == RESULTS["wer.txt"]  # as from a public bucket


class Refreshed(Credentials):
    """A user's login, whose token comes from `url` by the library's own exchange."""

    def __init__(self, url):
        super().__init__()
        self.url = url

    def refresh(self, request):
        self.token, *_ = refresh_grant(request, self.url, "refresh", "id", "secret")


@pytest.mark.parametrize(
    "fault",
    [None, Reply(503, b'{"error": "server_error"}'), Reply(400, b'{"error": "invalid_grant"}')],
)
def test_only_a_refused_token_is_blamed_on_the_credentials(cloud, root, monkeypatch, fault):
    cloud.put("runs/1/model", MODEL)
    monkeypatch.setenv("API_ENDPOINT_OVERRIDE", os.environ["STORAGE_EMULATOR_HOST"])
    monkeypatch.delenv("STORAGE_EMULATOR_HOST")
    monkeypatch.setattr("time.sleep", lambda _: None)  # the library's own retries
    replies = [fault] * 4
    with serving(lambda _: replies.pop() if replies else Reply(200, TOKEN)) as url:
        user = Refreshed(url)
        monkeypatch.setattr(google.auth, "default", lambda **_: (user, None))
        if fault and fault.status == 400:
            with pytest.raises(WerflowError, match="credentials do not work"):
                download(root, "model")
        else:
            assert download(root, "model") == MODEL


def test_a_download_is_retried_resumed_and_checked(cloud, root):
    cloud.put("runs/1/model", MODEL)
    ranges = []

    def cut(request):
        reply = cloud.relay(request)
        reply.cut_at = 20_000
        return reply

    def damage(request):
        ranges.append(request.headers["Range"])
        reply = cloud.relay(request)
        reply.body = reply.body[::-1]
        return reply

    def is_media(request):
        return "alt=media" in unquote(request.path)

    left = cloud.once(is_media, Reply(429), BUSY, cut, damage)
    assert download(root, "model") == MODEL
    assert not left
    assert re.fullmatch(r"bytes=[1-9]\d+-", ranges[0])
    left = cloud.once(is_media, cloud.relay)
    assert download(root, "model") == MODEL
    assert left, "an unchanged object comes from the cache"
    cloud.put("runs/1/model", b"newer")
    assert download(root, "model") == b"newer"
    with pytest.raises(WerflowError, match="its sha256 is"):
        download(root, "model", hashlib.sha256(MODEL).hexdigest())
    with pytest.raises(WerflowError, match="no such bucket or object"):
        download(root, "absent")


def test_the_script(root, monkeypatch, capsys):
    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["upload_gcs.py", *arguments])
        runpy.run_path(str(Path(__file__).parents[2] / "scripts/upload_gcs.py"), None, "__main__")

    monkeypatch.chdir(root.parent)
    run(URL)
    run(URL + "/")
    assert capsys.readouterr().out.splitlines() == [
        f"{URL}: 12 sent, 0 already there.",
        f"{URL}/: 0 sent, 12 already there.",
    ]
    for arguments, complaint in [
        (["gs://absent/a"], "no such bucket"),
        (["bucket/a"], "gs://bucket/name"),
        ([URL, "--results", "absent"], "nothing to upload"),
    ]:
        with pytest.raises(SystemExit, match=complaint):
            run(*arguments)


@pytest.mark.usefixtures("installed_kaldi")
def test_the_workflows_target_fails_without_a_manifest_and_then_sends_the_rest(
    cloud, kaldi_project
):
    kaldi_project.configure(upload=URL)
    root, denied = kaldi_project / "results", Reply(403, b'{"error": {"message": "no"}}')
    (root / "upload.json").write_text("of an earlier upload")
    cloud.fault = lambda request: cloud.relay(request) if len(cloud.received) < 4 else denied
    failed = kaldi_project.run(target="results/upload.json", check=False)
    assert failed.returncode
    assert "the next upload sends only the rest" in failed.stdout
    assert len(cloud.objects()) == 4
    assert not (root / "upload.json").exists()

    cloud.fault = cloud.relay
    assert "4 already there" in kaldi_project.run(target="results/upload.json").stdout
    names = [file["name"] for file in json.loads((root / "upload.json").read_text())["files"]]
    assert {"wer.txt", "default/model.safetensors", "charts/wer.png", "report.html"} < set(names)
    assert sorted(cloud.received[:-1]) == names
    assert cloud.received[-1] == "upload.json"
    for name in cloud.received:
        assert download(root, name) == (root / name).read_bytes()
    assert not [name for name in names if name.startswith("report.clips")]

    kaldi_project.configure(upload_clips=True)
    kaldi_project.run(target="results/upload.json")
    clips = {f"report.clips/{file.name}" for file in root.glob("report.clips/[!.]*")}
    assert clips
    assert clips <= set(cloud.received)
