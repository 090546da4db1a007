"""Published models, from the Hugging Face cache or the hub."""

import pytest

from werflow.models.pretrained import hub
from werflow.models.pretrained.architecture import family

huggingface_hub = pytest.importorskip("huggingface_hub")
NO_CONNECTION = ("ConnectError", "ConnectTimeout", "ProxyError", "OfflineModeIsEnabled")


def real_model(name, *needed):
    """The model's folder. Only a hub that cannot be reached skips the test: all else fails it."""
    wanted = hub.Wanted(name, needed, family)
    if not hub.at_hand(wanted):
        try:
            huggingface_hub.model_info(name, timeout=hub.PATIENCE)
        except Exception as error:
            # By name, since the hub's releases differ in their HTTP client.
            if type(error).__name__ not in NO_CONNECTION:
                raise
            pytest.skip(f"the hub cannot be reached: {error}")
    return hub.locate(wanted)
