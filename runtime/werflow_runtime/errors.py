"""The one exception that users see."""


class WerflowError(Exception):
    """A failure that the user can mend. The message names the place, the cause and the cure."""

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        """A few words that are the same wherever this fault occurs. Reports group errors by it."""
