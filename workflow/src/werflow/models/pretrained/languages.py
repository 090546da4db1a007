"""A multilingual model's own name for the config's `language`."""

from collections.abc import Collection, Mapping
from typing import Any

import icu

from werflow.common.errors import Message
from werflow.corpus.languages import canonical_language

# Whisper and MMS each have one name for these pairs, which CLDR keeps apart.
_NAMESAKES = {"nb": "no", "zlm": "ms"}


ENGLISH_WHISPER_TOKENS = 51864
ENGLISH_CTC_TOKENS = 32  # the capitals of LibriSpeech, and a few marks


def unknown_to(config: Mapping[str, Any], language: str) -> Message | None:
    """Why an encoder will serve a language badly, as far as its `config.json` shows.

    >>> unknown_to({"model_type": "whisper", "vocab_size": 51865}, "qu")
    >>> "only English" in unknown_to({"model_type": "whisper", "vocab_size": 51864}, "qu")
    True
    """
    english = ENGLISH_WHISPER_TOKENS if config["model_type"] == "whisper" else ENGLISH_CTC_TOKENS
    transcribes = config["model_type"] == "whisper" or "ForCTC" in str(config.get("architectures"))
    if _language(language) == "en" or not transcribes or config.get("vocab_size") != english:
        return None
    return (
        f"seems to know only English. For `language: {language}`, it may do worse than "
        "`model: chain`. Choose a multilingual one, such as openai/whisper-small."
    )


def _language(code: str) -> str:
    canonical = canonical_language(code.partition("-")[0])
    return _NAMESAKES.get(canonical, canonical)


def _script_names(language: str) -> list[str]:
    """The words of the English names of the script that a language is most likely written in."""
    locale = icu.Locale.createCanonical(language).addLikelySubtags()
    codes = icu.Script.getCode(locale.getScript() or "Zzzz")
    names = [locale.getDisplayScript(icu.Locale("en")), *(icu.Script(c).getName() for c in codes)]
    return " ".join(names).lower().split()


def matching_codes(language: str, codes: Collection[str]) -> list[str]:
    """Those of a model's `codes` that suit `language` best. Several differ only in dialect.

    >>> [matching_codes(code, "no jw zh de".split()) for code in ("nb", "jv", "cmn", "deu", "qu")]
    [['no'], ['jw'], ['zh'], ['de'], []]
    >>> matching_codes("sr-Latn", ["srp-script_cyrillic", "srp-script_latin", "eng"])
    ['srp-script_latin']
    """
    scripts = _script_names(language)

    def fit(code: str) -> tuple[bool, bool, bool]:
        name, _, variety = code.partition("-")
        same_script = variety.removeprefix("script_") in scripts
        return name == language.partition("-")[0], same_script, not variety

    fits = {code: fit(code) for code in sorted(codes) if _language(code) == _language(language)}
    return [code for code in fits if fits[code] == max(fits.values())]
