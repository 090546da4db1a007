"""The files that a user's networks load, found by trying them in a child, which may load torch."""

import os
import subprocess
import sys
from contextlib import suppress

from werflow.common.errors import WerflowError
from werflow.common.files import read_json, write_json
from werflow.config.trial import NetworkTrial, Touched
from werflow.engine.digests import digest_lines
from werflow.engine.layout import CACHE, python_path
from werflow.engine.userfiles import DECLARED_VARIABLE
from werflow.pipeline.data.survey import Survey


def _state(touched: Touched, survey: Survey) -> str:
    """A digest of all that could send the code to other files."""
    files = (f"{path} {survey.facts.digest(path)}" for path in touched.read if os.path.isfile(path))
    folders = (sorted(os.listdir(path)) for path in touched.listed if os.path.isdir(path))
    names = (name for listing in folders for name in listing if not name.startswith("."))
    return digest_lines([*files, *(n for n in names if n not in ("results", "__pycache__"))])


def _run(trial: NetworkTrial) -> Touched:
    settings = {"PYTHONPATH": python_path(), "PYTHONBREAKPOINT": "0", DECLARED_VARIABLE: ""}
    done = subprocess.run(
        [sys.executable, "-P", "-m", "werflow.models.trial"],
        input=trial.model_dump_json(),
        env=os.environ | settings,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if not done.stdout:
        raise WerflowError(
            f"model: building {', '.join(trial.model.user_libraries)} ended the process, with "
            f"status {done.returncode}. {done.stderr[-500:]}".strip()
        )
    return Touched.model_validate_json(done.stdout)


def _remembered(trial: NetworkTrial, name: str, survey: Survey) -> Touched:
    memory = CACHE / "trials" / f"{name}.json"
    with suppress(OSError, ValueError):
        state, saved = read_json(memory)
        if state == _state(touched := Touched.model_validate(saved), survey):
            return touched
    if (touched := _run(trial)).finished:
        with suppress(OSError):
            write_json(memory, [_state(touched, survey), touched.model_dump()])
    return touched


def loaded_files(trial: NetworkTrial, survey: Survey) -> list[str]:
    """The files that a user's networks read when they are built and tried."""
    name = digest_lines([trial.model_dump_json(), os.getcwd(), os.environ.get("PYTHONPATH", "")])
    touched = survey.once(("trial", name), lambda: _remembered(trial, name, survey))
    return list(filter(os.path.isfile, touched.read))
