"""A release's names keep their meaning. New ones may join them."""

import inspect
import json
import re

import pytest
import yaml

import werflow
from release import surface
from release.folder import ROOT, workflow

RULES = {"make_chunk", "train_chunk", "validate", "forward_chunk", "decode_chunk", "score"}


def lost(then, now):
    return sorted(set(then) - set(now))


@pytest.mark.parametrize("kind", surface.ALL)
def test_nothing_is_removed_or_changed(release, kind):
    pinned = json.loads((release / "surface.json").read_text())[kind]
    if kind == "config_keys":  # a default may change
        pinned = [re.sub(r"^(\S+) is .*", r"\1 is optional", fact) for fact in pinned]
    assert pinned
    assert lost(pinned, surface.ALL[kind](ROOT)) == []


def test_the_stored_config_means_what_its_provenance_says(stored):
    then = json.loads((stored / "results/wer.json").read_text())["provenance"]["experiments"]
    now = surface.filled_in(yaml.safe_load((stored / "config/config.yaml").read_text()))
    assert now.keys() == then.keys()
    for name, experiment in then.items():
        assert lost(surface.settings(experiment["config"]), surface.settings(now[name])) == []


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
