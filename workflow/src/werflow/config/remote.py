"""Keys that name things on other machines."""

from werflow.config.base import Section


class Remote(Section):
    pass
