import pytest
import torch

from werflow.config.model import ModelConfig
from werflow.models.graph import Model


@pytest.fixture(autouse=True)
def _seeded():
    with torch.random.fork_rng():
        torch.manual_seed(0)
        yield


@pytest.fixture
def build():
    """A model of one network, `net`, from `features` to `out`."""

    def build(options, width=12, initialise=True):
        config = ModelConfig(
            networks={"net": options},
            graph="""
                out = compute(net, features)
                loss_final = mse(out, out)
                err_final = cost_err(out, pdf)
            """,
            outputs={},
        )
        return Model(config, {"features": width}, {"pdf": 5}, initialise=initialise)

    return build
