"""Which preset is the default, what `chain` and `ctc` choose, and what they leave to the user."""

import pytest

from support import ROOT
from werflow.common.errors import WerflowError
from werflow.config.load import load, resolve
from werflow.config.presets import PRESETS
from werflow.config.presets.sequence import SIZES
from werflow.config.presets.speech import TrainingSpeech
from werflow.models.graph import Model

SETS = {"datasets": {"train": "a", "dev": "b"}}
ADAPTED = {"streams": {"adapted": {"type": "fmllr"}}}


def sized(hours=4, audio=True, **given):
    return resolve(SETS | {"model": "chain"} | given).sized("default", TrainingSpeech(hours, audio))


def streams(config):
    return {name: each.type for name, each in config.feature_streams.items()}


ALIGNED = {name: {"dir": name, "alignments": "ali"} for name in ("train", "dev")}
OWN_GRAPHS = {name: dataset | {"graph": "g"} for name, dataset in ALIGNED.items()}


@pytest.mark.parametrize(
    ("given", "preset"),
    [
        ({}, "chain"),
        ({"train": {"epochs": 2}, "features": "mfcc"}, "chain"),
        ({"model": {"networks": {"encoder": {"size": 64}}}}, "chain"),
        ({"datasets": ALIGNED, "graph": "g"}, "mlp"),
        ({"datasets": OWN_GRAPHS}, "mlp"),
        ({"datasets": ALIGNED, "graph": "g", "lfmmi": {"dir": "tree"}}, "chain"),
    ],
)
def test_the_default_is_chain_unless_a_gmm_s_graph_is_given(given, preset):
    named = given | {"model": given.get("model", {}) | {"preset": preset}}
    speech = TrainingSpeech(hours=4)
    default, chosen = (resolve(SETS | config).sized("default", speech) for config in (given, named))
    assert default == chosen


@pytest.mark.parametrize(
    ("given", "last"),
    [
        ({}, True),
        ({"train": {"patience": 3}}, False),
        ({"train": {"decay": "halving"}}, False),
        ({"model": "ctc"}, False),
    ],
)
def test_lfmmi_decodes_its_last_checkpoint_once_the_rate_has_run_out(given, last):
    assert sized(**given).decodes_last == last


def test_few_hours_get_a_smaller_and_more_masked_network_on_an_encoder():
    few, many = (sized(hours, model="pretrained", encoder="e") for hours in (2, 20))
    assert [len(config.model.networks["top"].each("size")) for config in (few, many)] == [3, 6]
    assert few.model.networks["mix"].dropout > many.model.networks["mix"].dropout
    assert few.train.spec_augment.time_spacing < many.train.spec_augment.time_spacing


def test_a_graph_that_turns_out_to_be_a_chain_model_s_gets_chain():
    given, speech = {"datasets": ALIGNED, "graph": "g"}, TrainingSpeech(chain_graph=True)
    default = resolve(given).sized("default", speech)
    assert default == resolve(given | {"model": "chain"}).sized("default", speech)
    assert (default.model.objective, default.subsampling) == ("lfmmi", 3)


def test_a_set_s_own_graph_is_as_good_as_the_common_one():
    config = sized(datasets=OWN_GRAPHS)
    assert (config.gmm.last, config.perturb.active) == (None, False)


@pytest.mark.parametrize("recipe", ["librispeech", "mini_librispeech", "timit"])
def test_the_recipes_train_chain(recipe):
    config = load([ROOT / f"config/recipes/{recipe}.yaml"]).experiments["default"]
    assert config.model.objective == "lfmmi"


def test_every_preset_opens_its_vocabulary_where_dev_needs_it():
    for preset in PRESETS:
        encoder = {"encoder": "e"} if preset in ("pretrained", "fine_tuned") else {}
        assert sized(model=preset, **encoder).subwords == "auto"


def test_a_key_that_does_not_fit_the_size_chosen_is_a_fault_of_the_config():
    with pytest.raises(WerflowError, match="6 rates, but 'encoder' has 12 layers"):
        sized(20, train={"networks": {"encoder": {"dropout": [0.1] * 6}}})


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
    config = sized(100, model=model, train={"epochs": 14})  # 14 is the preset's for an hour
    encoder = config.model.networks["encoder"]
    assert (config.train.epochs, encoder.size, encoder.layers) == (14, 100, 14)


def test_hours_of_speech_narrow_the_search_unless_the_user_sets_it():
    configs = sized(1), sized(4), sized(4, decode={"max_active": 7000})
    searches = [(each.decode.lattice_beam, each.decode.max_active) for each in configs]
    assert searches == [(8, 7000), (6, 2000), (6, 7000)]


@pytest.mark.parametrize(
    ("given", "read", "last"),
    [
        ({}, {"features": "fbank"}, "sat"),
        (ADAPTED, {"features": "fbank", "adapted": "fmllr"}, "sat"),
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


@pytest.mark.parametrize(
    ("given", "cmvn"),
    [
        ({}, "running"),
        ({"model": "ctc"}, "running"),
        ({"features": {"mel_bins": 64}}, "running"),
        ({"features": {"deltas": 2}}, "speaker"),
        ({"features": {"cmvn": "utterance"}}, "utterance"),
        ({"features": "mfcc"}, "speaker"),
        (ADAPTED, "speaker"),
    ],
)
def test_the_running_mean_and_corruption_give_way_to_the_user_s_features(given, cmvn):
    config, running = sized(**given), cmvn == "running"
    assert (config.features.cmvn, config.train.corrupt.active) == (cmvn, running)
    assert config.features.dither == (not running)


@pytest.mark.parametrize(
    ("given", "fault"),
    [
        ({"features": "mfcc", "train": {"corrupt": {"share": 0.5}}}, "train.corrupt: it needs"),
        ({"features": {"cmvn": "running", "deltas": 2}}, "with no deltas"),
        ({"gmm": {"features": {"type": "fbank", "cmvn": "running"}}}, "GMMs cannot use"),
        ({"train": {"corrupt": {"share": 0, "rooms": ["a"]}}}, "need a `share`"),
    ],
)
def test_what_cannot_be_corrupted_or_lose_a_running_mean_is_refused(given, fault):
    with pytest.raises(WerflowError, match=fault):
        sized(**given)


@pytest.mark.parametrize("preset", ["chain", "ctc", "pretrained"])
def test_effort_widens_the_network_and_adds_epochs(preset):
    encoder, body = ({"encoder": "e"}, "top") if preset == "pretrained" else ({}, "encoder")
    plain, longer = (sized(model=preset, effort=effort, **encoder) for effort in (1, 4))
    assert longer.train.epochs == 2 * plain.train.epochs
    assert 1.35 < longer.model.networks[body].size / plain.model.networks[body].size < 1.45


@pytest.mark.parametrize("effort", [0, -1, "much", float("nan"), [2]])
def test_an_effort_that_is_no_factor_is_refused(effort):
    with pytest.raises(WerflowError, match="effort"):
        sized(effort=effort)


def test_chain_weights_pronunciations_with_enough_speech_a_lexicon_and_text():
    given = {"lexicon": "lexicon.txt", "lm": {"text": "text.txt"}}
    assert sized(4, **given).gmm.pronunciations
    assert not sized(1, **given).gmm.pronunciations
    for change in ({"lm": "flat.arpa"}, {"lexicon": None}, {"gmm": {"pronunciations": False}}):
        assert not sized(4, **given | change).gmm.pronunciations
