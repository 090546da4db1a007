"""The one exception that users see."""


class WerflowError(Exception):
    """A failure that the user can mend. The message names the place, the cause and the cure."""
