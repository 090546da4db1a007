"""What `chain` and `ctc` choose for the speech, and what they leave to the user."""

import pytest

from werflow.config.load import resolve
from werflow.config.sized import SIZES, Speech
from werflow.models.graph import Model

SETS = {"datasets": {"train": "a", "dev": "b"}}


def sized(hours=4, audio=True, **given):
    return resolve(SETS | {"model": "chain"} | given).sized("default", Speech(hours, audio))


def streams(config):
    return {name: each.type for name, each in config.feature_streams.items()}


@pytest.mark.parametrize("preset", ["chain", "ctc"])
def test_more_speech_gets_a_larger_network_and_no_more_epochs(preset):
    configs = [sized(hours, model=preset) for hours in SIZES]
    models = (
        Model(each.model, dict.fromkeys(each.feature_streams, 40), {"pdf": 50}, initialise=False)
        for each in configs
    )
    weights = [sum(each.numel() for each in model.parameters()) for model in models]
    epochs = [each.train.epochs for each in configs]
    assert weights == sorted(set(weights))
    assert epochs[0] > epochs[-1]
    assert epochs == sorted(epochs, reverse=True)


def test_the_user_s_keys_hold_whatever_the_speech():
    model = {"preset": "chain", "networks": {"encoder": {"size": 100}}}
    config = sized(100, model=model, train={"epochs": 13})  # 13 is the preset's for an hour
    encoder = config.model.networks["encoder"]
    assert (config.train.epochs, encoder.size, encoder.layers) == (13, 100, 14)


def test_hours_of_speech_narrow_the_search_unless_the_user_sets_it():
    configs = sized(1), sized(4), sized(4, decode={"max_active": 7000})
    searches = [(each.decode.lattice_beam, each.decode.max_active) for each in configs]
    assert searches == [(8, 7000), (6, 2000), (6, 7000)]


@pytest.mark.parametrize(
    ("given", "read", "last"),
    [
        ({}, {"features": "fbank", "adapted": "fmllr"}, "sat"),
        ({"gmm": {"last": "tri"}}, {"features": "fbank"}, "tri"),
        ({"features": "mfcc"}, {"features": "mfcc"}, "sat"),
        ({"features": "fmllr"}, {"features": "fmllr"}, "sat"),
        ({"audio": False}, {"features": "auto"}, "sat"),
        ({"model": "ctc"}, {"features": "fbank"}, None),
    ],
)
def test_the_front_follows_the_features_and_the_gmm(given, read, last):
    config = sized(**given)
    assert (streams(config), config.gmm.last) == (read, last)
    assert ("front" in config.model.networks) == (read["features"] == "fbank")
    assert config.perturb.active == given.get("audio", True)
