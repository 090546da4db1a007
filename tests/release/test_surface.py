"""What the last release's manual shows still works. Defaults may change, and names be added."""

import inspect
import json

import pytest

import werflow
from release import surface
from release.folder import HERE, ROOT, unpack, workflow

RULES = {"make_chunk", "train_chunk", "validate", "forward_chunk", "decode_chunk", "score"}
PINNED = json.loads((HERE / "surface.json").read_text())


@pytest.fixture
def stored(tmp_path):
    """The folder whose config names no pretrained model, and so can be planned."""
    return unpack(HERE / "58a55bb", tmp_path / "stored")


def lost(then, now):
    return sorted(set(then) - set(now))


@pytest.mark.parametrize("kind", surface.NAMES)
def test_no_name_is_removed(kind):
    assert PINNED[kind]
    assert lost(PINNED[kind], surface.NAMES[kind](ROOT)) == []


def upgraded(config):
    """After the changelog's step for a config that counted on `mlp` as the default."""
    return {"model": "mlp"} | config


def test_the_manuals_configs_are_valid_after_the_upgrade_step():
    assert PINNED["configs"]
    assert [config for config in PINNED["configs"] if not surface.accepts(upgraded(config))] == []


def test_the_public_rules_keep_their_names(stored):
    assert lost(RULES, workflow(stored, "--list-rules").split()) == []


def test_transcribe_keeps_its_signature_and_its_error(stored):
    """The probes give every option; this gives none."""
    model, inputs, *_ = inspect.signature(werflow.transcribe).parameters.values()
    assert (model.name, inputs.kind) == ("model", inputs.VAR_POSITIONAL)
    export, audio = stored / "results/plain/export", stored / "resources/demo/audio"
    (said,) = werflow.transcribe(str(export), str(audio / "allison-call-fwd-on-busy.flac"))
    assert (said.id, said.text) == ("allison-call-fwd-on-busy", "call forward on busy")
    assert said.words is None
    with pytest.raises(werflow.WerflowError, match="trust"):
        werflow.transcribe(stored / "results/every/export", audio / "allison-added.flac")
