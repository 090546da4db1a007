"""Multilingual models get the config's language: MMS its adapter, and Whisper its token."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

from tiny_models import save_mms, save_whisper, transformers
from werflow.common import tensors
from werflow.common.errors import WerflowError
from werflow.engine.inputs import File
from werflow.models.pretrained import hub
from werflow.models.pretrained.adapters import adapter_among
from werflow.models.pretrained.architecture import family
from werflow.models.pretrained.languages import matching_codes
from werflow.models.pretrained.loading import load_model
from werflow.models.pretrained.recogniser import load_recogniser
from werflow.steps.pretrained import CutEncoder

CPU = torch.device("cpu")
SAMPLES = np.random.default_rng(0).normal(0, 0.1, 16000).astype("f")
ALPHABETS = {"eng": "abc", "deu": "äöüß", "cak-dialect_central": "x", "cak-dialect_western": "y"}
MMS = "ara aze azj-script_latin cmn-script_simplified deu fas heb nno nob quy quz swh tgl zlm"
MMS += " srp-script_cyrillic srp-script_latin urd-script_arabic urd-script_devanagari"


@pytest.fixture(scope="module")
def mms(tmp_path_factory):
    save_mms(folder := tmp_path_factory.mktemp("mms"), ALPHABETS)
    return folder


def adapter(folder, language, suffix="", transcribes=True):
    wanted = hub.Wanted(f"{folder}{suffix}", [], family, language, transcribes)
    return adapter_among(hub.first_present(folder, wanted.adapter(hub.locate(wanted))))


@pytest.mark.parametrize(
    "pair",
    """de:deu ger:deu de-CH:deu zh:cmn-script_simplified no:nob nb:nob nn:nno sw:swh fil:tgl ms:zlm
    arb:ara pes:fas iw:heb quy:quy azj:azj-script_latin sr:srp-script_cyrillic
    sr-Latn:srp-script_latin ur:urd-script_arabic ur-Deva:urd-script_devanagari""".split(),  # noqa: SIM905
)
def test_mms_codes(pair):
    language, code = pair.split(":")
    assert matching_codes(language, MMS.split()) == [code]


def test_a_baseline_has_the_tensors_and_the_letters_of_its_language(mms):
    german = adapter(mms, "de")
    model = load_model(transformers.AutoModelForCTC, mms, hub.read_config(mms), german)
    expected = load_file(mms / "adapter.deu.safetensors")
    torch.testing.assert_close(
        {name: model.state_dict()[name] for name in expected}, expected, rtol=0, atol=0
    )
    for language, letters in [("de", "äöüß"), ("en", "abc"), (None, "abc")]:
        text = load_recogniser(mms, CPU, language, adapter(mms, language))(SAMPLES)
        assert set() < set(text) - {" "} <= set(letters)


def test_an_encoder_has_the_tensors_of_its_language(mms, tmp_path):
    paths = [mms / "config.json", adapter(mms, "de")]
    files = {path.name: File(location=str(path)) for path in paths}
    out = CutEncoder.Outputs(encoder=File(location=str(tmp_path / "encoder")))
    CutEncoder(files=files, layers=[1, 3], precision="fp32").run(out, None)
    stored = {k: v for k, v in tensors.load(out.encoder.path)[0].items() if "adapter_layer" in k}
    expected = load_file(mms / "adapter.deu.safetensors")
    assert len(stored) == 3 * 6
    for name, array in stored.items():
        np.testing.assert_array_equal(array, expected[name.replace("model", "wav2vec2", 1)])


def test_an_adapter_can_be_named(mms):
    assert adapter(mms, "cak", "#cak-dialect_western").stem == "adapter.cak-dialect_western"
    assert adapter(mms, "gsw", "#deu").stem == "adapter.deu"


@pytest.mark.parametrize(
    ("language", "suffix", "said"),
    [
        ("cak", "", "one of #cak-dialect_central, #cak-dialect_western"),
        ("fi", "", "no adapter for `language: fi`"),
        (None, "#due", "no adapter 'due'. Did you mean 'deu'"),
    ],
)
def test_a_baseline_never_falls_back_on_english(mms, language, suffix, said):
    with pytest.raises(WerflowError, match=said):
        adapter(mms, language, suffix)


def test_an_encoder_without_the_language_keeps_its_default_and_says_so(mms, capfd):
    assert adapter(mms, "fi", transcribes=False) is None
    assert "no adapter for `language: fi`" in capfd.readouterr().err


def test_whisper_is_told_the_language_under_its_own_code(tmp_path, monkeypatch):
    codes = {"nb": "no", "jv": "jw", "fil": "tl", "cmn-Hans": "zh", "deu": "de", "nn-NO": "nn"}
    save_whisper(tmp_path, ["en", *codes.values()])
    ids = transformers.GenerationConfig.from_pretrained(tmp_path).lang_to_id
    prompts, kind = [], transformers.models.whisper.modeling_whisper.WhisperDecoder
    forward = kind.forward

    def noting(self, **given):
        prompts.append(given["input_ids"][0].tolist())
        return forward(self, **given)

    monkeypatch.setattr(kind, "forward", noting)
    for language, code in codes.items():
        prompts.clear()
        load_recogniser(tmp_path, CPU, language)(SAMPLES)
        assert prompts[0][1] == ids[f"<|{code}|>"]
