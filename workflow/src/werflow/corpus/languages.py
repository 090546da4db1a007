"""Language codes, and what Unicode's CLDR knows of each language."""

from functools import cache

import icu


@cache
def canonical_language(code: str) -> str:
    """The one name of the language that any ISO 639 code stands for, without region or script.

    It has two letters if there is such a code, and a macrolanguage's main member takes its name.

    >>> [canonical_language(code) for code in ("deu", "ger", "cmn", "pt-BR", "iw", "tl", "haw")]
    ['de', 'de', 'zh', 'pt', 'he', 'fil', 'haw']
    """
    return str(icu.Locale.createCanonical(code).getLanguage()) or code
