"""What an export records for forced alignment."""

from pydantic import Field

from werflow.corpus.normalise import Spelling
from werflow.lang.phones import Phones
from werflow_runtime.settings import Features, Section


class AlignerSettings(Section):
    """What the last GMM needs beside its files, to align new speech."""

    features: Features
    context: int = Field(ge=0)
    """The frames that LDA splices on each side."""
    phones: Phones
    spelling: Spelling | None = None
