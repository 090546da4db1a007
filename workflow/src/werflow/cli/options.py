"""Options that several commands share."""

from typing import Annotated

from typer import Option

Force = Annotated[
    bool, Option("--force", help="Replace files that werflow did not write, or that were edited.")
]
Tiers = Annotated[
    list[str] | None,
    Option(metavar="PATTERN", help="The tiers that hold speech, such as 'tx@*'. Repeatable."),
]
Speakers = Annotated[
    str | None, Option(metavar="folder|file|all", help="Which bare files are one speaker's.")
]
