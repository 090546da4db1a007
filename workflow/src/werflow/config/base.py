"""What every section of the config shares."""

import re
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator

from werflow_runtime.settings import Section as Section

NAME_PATTERN = r"[A-Za-z0-9_][A-Za-z0-9_.=+-]{0,99}"


def _plain(name: str) -> str:
    if not re.fullmatch(NAME_PATTERN, name):
        raise ValueError(
            f"{name!r} becomes part of a path. Use up to 100 letters, digits and _ . = + -, "
            "starting with a letter or digit."
        )
    return name


Name = Annotated[
    str, BeforeValidator(lambda v: str(v) if type(v) is int else v), AfterValidator(_plain)
]
