"""The engine's own files. A step's outputs and log are named in its rule."""

import os
from pathlib import Path

RESULTS = "results"
WORK = f"{RESULTS}/work"
MONITOR = f"{RESULTS}/monitor"
RECORDS = f"{WORK}/.records"
MANIFESTS = f"{WORK}/.manifests"
DOWNLOADS = f"{WORK}/.downloads"
LOCK = f"{WORK}/.lock"
RUNNING = f"{WORK}/.running"
SCRATCH = f"{WORK}/.scratch"
NODES = f"{WORK}/.nodes"
SNAPSHOT = f"{WORK}/.source"
SUPERSEDED = f"{WORK}/.superseded"
MODELS = ("model.safetensors", "export")
"""The results in an experiment's folder that take a training to make again."""
CACHE = Path(".snakemake/werflow")
SOURCE = Path(__file__).parents[2]
"""The folder that holds the `PACKAGES`. In a checkout, the runtime is a link there."""
PACKAGES = ("werflow", "werflow_runtime")


def python_path() -> str:
    """The PYTHONPATH under which a new process imports this same werflow."""
    return os.pathsep.join(filter(None, [str(SOURCE), os.environ.get("PYTHONPATH")]))
