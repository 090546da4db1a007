"""The command that a run starts: on this machine or in a container, alone or as ranks."""

import os
import shlex
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from werflow.common.errors import WerflowError
from werflow.common.redact import redact
from werflow.config.presets.frames import FRAME_PRESETS
from werflow.tools.bench.folder import RunFolder
from werflow.tools.bench.privacy import without_secrets
from werflow.tools.bench.spec import Spec

Engine = Literal["docker", "podman", "apptainer"]

PROXIES = [
    spell(f"{kind}_proxy")
    for kind in ("http", "https", "ftp", "all", "no")
    for spell in (str.lower, str.upper)
]
GPU_OPTIONS = {
    "docker": ["--gpus", "all"],
    "podman": ["--device", "nvidia.com/gpu=all"],
    "apptainer": ["--nv"],
}


@dataclass(frozen=True)
class Container:
    """The image that a run uses, and the engine's options."""

    image: str
    engine: Engine
    volumes: list[str] = field(default_factory=list)
    shm_size: str | None = None
    variables: list[str] = field(default_factory=list)
    """Names only: a command line is there for every user of the machine to read."""

    def __post_init__(self) -> None:
        if self.shm_size and self.engine == "apptainer":
            raise WerflowError("Apptainer uses the machine's /dev/shm. Leave out --shm-size.")
        for name in self.variables:
            if name not in os.environ:
                raise WerflowError(
                    f"--env takes the name of a variable that is set, which "
                    f"{name.partition('=')[0]} is not. Write NAME=VALUE werflow bench --env NAME."
                )


@dataclass(frozen=True)
class Invocation:
    """A command line, with the environment variables that it needs."""

    arguments: list[str]
    renamed: dict[str, str] = field(default_factory=dict)
    """Variables to set, each to the value of another."""

    @property
    def environment(self) -> dict[str, str]:
        return dict(os.environ) | {new: os.environ[old] for new, old in self.renamed.items()}

    def __str__(self) -> str:
        variables = [f'{new}="${old}"' for new, old in self.renamed.items()]
        return " ".join([*variables, shlex.join(map(redact, self.arguments))])


def engine_for(image: str) -> Engine:
    if Path(image).exists() or image.endswith(".sif") or "://" in image:
        return "apptainer"
    return "podman" if shutil.which("podman") and not shutil.which("docker") else "docker"


def _launcher(spec: Spec, python: str, extra: list[str]) -> list[str]:
    if spec.launcher == "mpi":
        return ["mpiexec", *extra, "-n", str(spec.ranks)]
    if spec.launcher == "torchrun":
        # Ranks that meet through a file need no port, so runs side by side cannot collide.
        meeting = RunFolder(Path(spec.folder)).exchange / "torchrun"
        return [
            *("env", "TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1"),
            *(python, "-P", "-m", "torch.distributed.run", f"--nproc-per-node={spec.ranks}"),
            *("--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={meeting}"),
            *("--local-addr=127.0.0.1", *extra, "--no-python"),
        ]
    return []


def inner(spec: Spec, python: str, launcher_arguments: list[str]) -> list[str]:
    """The command that starts the workers, without any container around it."""
    given = spec.model_dump_json(exclude_defaults=True).replace(
        "{", f'{{"format":{spec.format},', 1
    )
    worker = [python, "-u", "-P", "-m", "werflow.tools.bench.worker", given]
    return [*_launcher(spec, python, launcher_arguments), *worker]


def _volume(text: str) -> tuple[str, str, str]:
    """The source, target and mode of a `--volume`.

    >>> _volume("/usr:/opt/usr:ro"), _volume("/usr"), _volume("/usr:ro")
    (('/usr', '/opt/usr', 'ro'), ('/usr', '/usr', 'rw'), ('/usr', '/usr', 'ro'))
    """
    parts = text.split(":")
    mode = parts.pop() if len(parts) > 1 and parts[-1] in ("ro", "rw") else "rw"
    source = os.path.abspath(os.path.expanduser(parts[0]))
    target = parts[1] if len(parts) == 2 else source
    if len(parts) > 2 or not parts[0] or not target.startswith("/"):
        raise WerflowError(f"--volume {text}: write PATH, or PATH:/INSIDE, and add :ro if wanted.")
    if not os.path.exists(source):
        raise WerflowError(f"--volume {text}: there is no {source}.")
    return source, target, mode


def _read_paths(spec: Spec) -> list[Path]:
    """The folders that the run reads, both as named and where any links in the names lead."""
    named = [None if spec.model in FRAME_PRESETS else spec.model, spec.data, spec.own_file]
    named += [value for value in spec.settings.values() if isinstance(value, str) and "/" in value]
    paths = [Path(os.path.abspath(path)) for path in named if path and os.path.exists(path)]
    both = [form for path in paths for form in (path, path.resolve())]
    return [Path.cwd(), *(path if path.is_dir() else path.parent for path in both)]


def _mounts(spec: Spec, container: Container) -> list[str]:
    """The bind mounts. Paths are the same inside, so that those in scp files hold there too."""
    read: list[Path] = []
    for path in sorted(_read_paths(spec)):
        if path != path.parent and not any(map(path.is_relative_to, read)):
            read.append(path)
    mounts = {str(path): (str(path), "ro") for path in read}
    output = os.path.realpath(spec.folder)
    mounts[output] = (output, "rw")
    for source, target, mode in map(_volume, container.volumes):
        mounts[target] = (source, mode)
    marks = ":," if container.engine == "apptainer" else ":"
    for name in (path for target, (source, _) in mounts.items() for path in (target, source)):
        for mark in filter(name.__contains__, marks):
            raise WerflowError(f"{name}: {container.engine} cannot mount a path with `{mark}`.")
    return [f"{source}:{target}:{mode}" for target, (source, mode) in sorted(mounts.items())]


def contained(
    spec: Spec, container: Container, program: list[str], shell: bool = False
) -> Invocation:
    """The command that runs `program` in the container."""
    engine, mounts = container.engine, _mounts(spec, container)
    variables = [name for name in PROXIES if name in os.environ] + container.variables
    gpus = GPU_OPTIONS[engine] if spec.device == "cuda" else []
    if engine == "apptainer":
        options = ["exec", "--cleanenv", "--no-home", "--no-eval", "--pwd", os.getcwd(), *gpus]
        options += [word for mount in mounts for word in ("--bind", mount)]
        renamed = {f"APPTAINERENV_{name}": name for name in variables}
        return Invocation([engine, *options, container.image, *program], renamed)
    user = f"--user={os.getuid()}:{os.getgid()}" if engine == "docker" else "--userns=keep-id"
    options = ["run", "--rm", "--init", user, "--workdir", os.getcwd(), *gpus]
    options += ["--interactive", "--tty"] if shell else []
    options += ["--shm-size", container.shm_size] if container.shm_size else []
    options += [word for mount in mounts for word in ("--volume", mount)]
    options += [word for name in variables for word in ("--env", name)]
    return Invocation([engine, *options, "--entrypoint", program[0], container.image, *program[1:]])


def command(spec: Spec, container: Container | None, launcher_arguments: list[str]) -> Invocation:
    if container is None:
        return Invocation(inner(spec, sys.executable, launcher_arguments))
    return contained(spec, container, inner(spec, "python", launcher_arguments))


def printable(spec: Spec) -> Spec:
    return spec.model_copy(update={"settings": without_secrets(spec.settings)})
