"""Which of MMS's language adapters a config asks for. No torch is loaded."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from werflow.common.errors import WerflowError, suggest
from werflow.common.files import read_json
from werflow.common.screen import screen
from werflow.models.pretrained.languages import matching_codes


def adapter_files(code: str) -> tuple[str, str]:
    """The names that an adapter's weights may have, the better first."""
    return f"adapter.{code}.safetensors", f"adapter.{code}.bin"


def adapter_code(file: Path) -> str:
    return file.stem.removeprefix("adapter.")


def adapter_among(files: Iterable[Path]) -> Path | None:
    return next((file for file in files if file.name in adapter_files(adapter_code(file))), None)


def _offered(folder: Path) -> list[str]:
    """The codes of a model's adapters. Its vocabulary lists those not yet downloaded too."""
    with suppress(OSError, ValueError, AttributeError):
        vocabularies = read_json(folder / "vocab.json").items()
        return [code for code, vocabulary in vocabularies if isinstance(vocabulary, dict)]
    return [adapter_code(file) for file in folder.glob("adapter.*.*")]


def choose_adapter(
    folder: Path, named: str | None, language: str | None, transcribes: bool
) -> str | None:
    """The code of the adapter to load, or None to keep the one among the model's own weights.

    Another language's adapter still gives features, but not transcripts.
    """
    offered = set(_offered(folder))
    if named and named not in offered:
        raise WerflowError(f"it has no adapter {named!r}.{suggest(named, sorted(offered))}")
    if named or not language or len(offered) < 2:
        return named
    codes = matching_codes(language, offered)
    if len(codes) == 1:
        return codes[0]
    if codes:
        raise WerflowError(
            f"it has several adapters for `language: {language}`. End its name with one of "
            f"#{', #'.join(codes)}."
        )
    if transcribes:
        raise WerflowError(
            f"it has no adapter for `language: {language}`. End its name with #CODE for a related "
            "language's. Its vocab.json lists the codes."
        )
    screen.say_once(
        f"Warning: the encoder has no adapter for `language: {language}`, and keeps its default. "
        "End its name with #CODE for a related language's."
    )
    return None
