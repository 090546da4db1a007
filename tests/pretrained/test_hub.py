"""Downloads, by the hub's own client, from a hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import unquote, urlsplit

import pytest

from tiny_models import save_encoder, save_mms
from werflow.common.errors import WerflowError
from werflow.common.files import read_json
from werflow.models.pretrained import hub
from werflow.models.pretrained.architecture import family
from werflow.models.pretrained.catalogue import EXTRACTOR

NAME, OLD, NEW = "someone/tiny", "a" * 40, "b" * 40


class _Hub(BaseHTTPRequestHandler):
    """One repository. `server.commits` has each commit's folder, and `server.refs` its names."""

    def _answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {"Content_Length": len(body), **headers}.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def do_GET(self):
        path = unquote(urlsplit(self.path).path)
        _, known, rest = path.partition(NAME)
        _, _, revision, file = [*rest.split("/", 3), "", "", ""][:4]
        commit = self.server.refs.get(revision or "main", revision)
        if not (folder := known and self.server.commits.get(commit)):
            return self._answer(404, X_Error_Code="RevisionNotFound" if known else "RepoNotFound")
        if path.startswith("/api/"):
            files = [{"rfilename": str(f.relative_to(folder))} for f in folder.rglob("*.*")]
            about = {"id": NAME, "sha": commit, "siblings": files}
            return self._answer(200, json.dumps(about).encode())
        body = (folder / file).read_bytes()
        return self._answer(200, body, X_Repo_Commit=commit, ETag=hashlib.sha1(body).hexdigest())

    do_HEAD = do_GET

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch, tmp_path):
    with HTTPServer(("127.0.0.1", 0), _Hub) as server:
        server.commits = {OLD: tmp_path / "old", NEW: tmp_path / "new"}
        server.refs = {"main": NEW, "v1": OLD}
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        settings = {
            "ENDPOINT": address,
            "HUGGINGFACE_CO_URL_TEMPLATE": address + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": True,
        }
        for name, value in settings.items():
            monkeypatch.setattr(f"huggingface_hub.constants.{name}", value)
        yield server
        server.shutdown()


def wanted(name=NAME, language=None):
    return hub.Wanted(name, [EXTRACTOR], family, language)


def weights(folder):
    return {str(file.relative_to(folder)): file.read_bytes() for file in hub.weight_files(folder)}


def test_a_revision_pins_a_model_and_needs_no_network_again(server):
    for seed, folder in enumerate(server.commits.values()):
        save_encoder(folder, seed=seed)
    names = {NAME: NEW, f"{NAME}@v1": OLD, f"{NAME}@{OLD}": OLD}
    for name, commit in names.items():
        assert weights(hub.locate(wanted(name))) == weights(server.commits[commit])
    server.commits.clear()
    assert {name: hub.locate(wanted(name)).name for name in names} == names


@pytest.mark.parametrize("prefix", ["model.safetensors-", "part", "shards/"])
def test_shards_are_those_that_the_index_names(server, prefix):
    save_encoder(folder := server.commits[NEW], max_shard_size="40KB")
    index = read_json(path := folder / "model.safetensors.index.json")
    (folder / "shards").mkdir()
    for shard in set(index["weight_map"].values()):
        (folder / shard).rename(folder / f"{prefix}{shard}")
    index["weight_map"] = {key: prefix + shard for key, shard in index["weight_map"].items()}
    path.write_text(json.dumps(index))
    (folder / "model-unlisted.safetensors").touch()
    cached = hub.locate(wanted())
    assert len(weights(cached)) > 2
    assert weights(cached) == weights(folder)
    assert not (cached / "model-unlisted.safetensors").exists()


def test_only_the_adapters_in_use_are_fetched_and_from_the_cached_commit(server):
    save_mms(server.commits[NEW], {"eng": "ab", "deu": "äö", "fra": "éè"})
    hub.locate(wanted(language="de"))
    assert not hub.at_hand(wanted(language="fr"))
    save_encoder(server.commits[OLD])
    server.refs["main"] = OLD
    folder = hub.locate(wanted(language="fr"))
    assert folder.name == NEW
    assert sorted(file.stem for file in folder.glob("adapter*")) == ["adapter.deu", "adapter.fra"]


@pytest.mark.parametrize(
    ("name", "said"),
    [
        ("someone/other", "the hub has no such model"),
        (f"{NAME}@v2", "no such branch, tag or commit"),
        (NAME, "it has no config.json"),
    ],
)
def test_a_name_that_is_no_model(server, name, said):
    server.commits[NEW].mkdir()
    (server.commits[NEW] / "README.md").touch()
    with pytest.raises(WerflowError, match=said):
        hub.locate(wanted(name))
