"""A multilingual model's own name for the config's `language`."""

from collections.abc import Collection

import icu

from werflow.corpus.languages import canonical_language

# Whisper and MMS each have one name for these pairs, which CLDR keeps apart.
_NAMESAKES = {"nb": "no", "zlm": "ms"}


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
