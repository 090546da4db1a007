"""Builds and tries a model in a process of its own, and says which of the user's files it used.

It reads a `Trial` on standard input, and writes a `Touched` to standard output.
"""

import os
import sys
from types import FrameType

import torch

from werflow.config.trial import NetworkTrial, Touched
from werflow.engine import userfiles
from werflow.models.custom import TRIAL_FRAMES, Custom
from werflow.models.graph import Model

LONGEST_PATH = 1024


class Watcher:
    """Collects the paths that the user's code reads, writes and lists."""

    def __init__(self) -> None:
        self.paths: dict[str, set[str]] = {"read": set(), "write": set(), "list": set()}

    def opened(self, action: str, path: str) -> None:
        self.paths[action].add(path)

    def called(self, frame: FrameType, event: str, _: object) -> None:
        """Note paths that the user's code passes to libraries, which may open them unseen."""
        caller = frame.f_back.f_code.co_filename if event == "call" and frame.f_back else ""
        if os.path.isabs(caller) and userfiles.is_users(caller):
            for value in frame.f_locals.values():
                name = str(value) if isinstance(value, str | os.PathLike) else ""
                if 0 < len(name) < LONGEST_PATH and name.isprintable():
                    self.opened("read", os.path.abspath(name))


def _try(trial: NetworkTrial) -> None:
    model = Model(trial.model, trial.widths, trial.sizes)
    for network in model.modules():
        if isinstance(network, Custom):  # which has been tried in evaluation already
            network(torch.randn(2 * TRIAL_FRAMES, network.in_dim), [TRIAL_FRAMES] * 2)


def main() -> None:
    trial, watcher, finished = NetworkTrial.model_validate_json(sys.stdin.read()), Watcher(), True
    answer = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # the user's code may print
    sys.setprofile(watcher.called)
    try:
        with userfiles.listening(watcher.opened):
            _try(trial)
    except Exception:  # perhaps at a size that stood in for the real one: else a job reports it
        finished = False
    sys.setprofile(None)
    read = sorted(filter(userfiles.is_users, watcher.paths["read"] - watcher.paths["write"]))
    touched = Touched(read=read, listed=sorted(watcher.paths["list"]), finished=finished)
    print(touched.model_dump_json(), file=answer, flush=True)


if __name__ == "__main__":
    main()
