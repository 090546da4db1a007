"""The training loop against a plain one: autograd, then torch's optimizer classes."""

import pytest
import torch

from toy_training import Toy

CLASSES = {"sgd": "SGD", "rmsprop": "RMSprop", "adam": "Adam", "adamw": "AdamW"}


def train_plainly(toy):
    given = next(iter(toy.epoch.networks.values())).optimizer
    kind = getattr(torch.optim, CLASSES[given.type])
    optimizer = kind(toy.model.parameters(), lr=max(toy.rates.values()), **given.options)
    for batch in toy.batches():
        inputs = toy.frames.take(torch.from_numpy(batch.rows))
        optimizer.zero_grad()
        toy.model(inputs, batch.lengths, ["loss_final"])["loss_final"].backward()
        if toy.epoch.clip:
            torch.nn.utils.clip_grad_norm_(toy.model.parameters(), toy.epoch.clip)
        optimizer.step()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"encoder": {"dropout": 0.3}},
        {"clip": 0.1},
        {"optimizer": {"type": "sgd", "weight_decay": 0.1}},
        {"optimizer": {"type": "sgd", "momentum": 0.9, "nesterov": True}},
        {"optimizer": {"type": "sgd", "momentum": 0.9, "dampening": 0.5}},
        {"optimizer": "rmsprop"},
        {"optimizer": {"type": "rmsprop", "momentum": 0.5, "centered": True, "alpha": 0.9}},
        {"optimizer": "adam"},
        {"optimizer": "adamw"},
        {"optimizer": {"type": "adam", "betas": [0.5, 0.6], "amsgrad": True, "weight_decay": 0.1}},
    ],
    ids=str,
)
def test_the_loop_ends_with_a_plain_loop_s_weights(options):
    fast, plain = (Toy(batch_size=8, lr=0.02, **options) for _ in range(2))
    fast.train()
    train_plainly(plain)
    torch.testing.assert_close(fast.model.state_dict(), plain.model.state_dict())
