"""Servers on loopback that misbehave to order, and small git repositories."""

import io
import os
import subprocess
import tarfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from werflow.kaldi import install


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: bytes


@dataclass
class Reply:
    status: int = 200
    body: bytes = b""
    headers: dict = field(default_factory=dict)
    cut_at: int | None = None  # drop the connection after this many bytes of the body


@contextmanager
def running(server):
    thread = threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True)
    thread.start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@contextmanager
def serving(answer, tls=None):
    """Yield the URL of a server that replies `answer(request)`, or hangs up if that is None."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(Request(self.command, self.path, self.headers, body))
            if reply is None:
                return
            self.send_response(reply.status)
            for name, value in {"Content-Length": len(reply.body), **reply.headers}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body[: reply.cut_at])

        do_GET = do_POST = do_PUT = do_DELETE = respond

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    if tls:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
    with running(server) as address:
        yield f"{'https' if tls else 'http'}://{address}"


def tar(files):
    """A gzipped archive of names and their bytes."""
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return stream.getvalue()


@pytest.fixture(scope="session")
def real_kaldi():
    """Found before `isolate`, whose empty cache would have Kaldi installed again."""
    return install.user_root(None) or str(Path(install.locate()[0]).parent)


@pytest.fixture
def installed_kaldi(real_kaldi, monkeypatch):
    monkeypatch.setenv("KALDI_ROOT", real_kaldi)


def isolate(monkeypatch, tmp_path):
    """Keep the developer's proxies, logins and git settings out of a test. Returns the waits."""
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("GIT_", "GITHUB_", "GH_")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("WERFLOW_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    waits = []
    monkeypatch.setattr("werflow.remote.storage.retry.sleep", waits.append)
    return waits


class Repository:
    def __init__(self, path):
        self.path = path
        path.mkdir()
        self.git("init", "-q", "-b", "main", "--template=")

    def git(self, *arguments):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.org"]
        command = ["git", *who, "-c", "maintenance.auto=false", *arguments]
        return subprocess.check_output(command, cwd=self.path, text=True).strip()

    def commit(self, subject, files=None):
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
        self.git("add", "-A")
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def behind_login(self, authorization):
        """An `answer` for `serving`: this repository, over git's plain-file protocol."""
        self.git("update-server-info")

        def answer(request):
            if request.headers.get("Authorization") != authorization:
                return Reply(401, headers={"WWW-Authenticate": 'Basic realm="git"'})
            path = self.path / ".git" / request.path.split("?")[0].removeprefix("/repo.git/")
            return Reply(body=path.read_bytes()) if path.is_file() else Reply(404)

        return answer


def files_holding(text, folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return [path for path in files if text.encode() in path.read_bytes()]
