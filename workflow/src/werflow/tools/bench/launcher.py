"""Starting a run, and ending it with a summary whatever happens. It never imports torch."""

import fcntl
import os
import secrets
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import read_json, write_json, write_text
from werflow.tools.bench import catalogue, hooks, table, topology
from werflow.tools.bench.command import Container, Invocation, command, contained, inner, printable
from werflow.tools.bench.folder import RunFolder
from werflow.tools.bench.metrics import Bounds
from werflow.tools.bench.privacy import scrub
from werflow.tools.bench.spec import Spec
from werflow.tools.bench.summary import Outcome, summarise
from werflow.tools.track import process

FAILED, OUT_OF_BOUNDS, INTERRUPTED = 1, 3, 130
DUMPING = 0.5  # seconds past the deadline, in which the processes write their stacks
LOG_LINES = 15

Say = Callable[[str], None]


@dataclass(frozen=True)
class Launch:
    """A spec, and how to start it."""

    spec: Spec
    container: Container | None = None
    launcher_arguments: list[str] = field(default_factory=list)
    setup: str | None = None
    teardown: str | None = None
    timeout: float | None = None
    bounds: Bounds = field(default_factory=Bounds)
    shell: bool = False

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.spec.folder))

    def command(self, spec: Spec) -> Invocation:
        if self.shell and self.container:
            return contained(spec, self.container, ["bash"], shell=True)
        return command(spec, self.container, self.launcher_arguments)


def new_folder(output: Path) -> str:
    name = time.strftime("%Y%m%d-%H%M%S", time.gmtime())
    return str(output.expanduser().resolve() / f"{name}-{secrets.token_hex(2)}")


def placed(spec: Spec, threads: int | None, socket: int | None, listed: str | None) -> Spec:
    """The spec with each copy's threads and CPUs. A lone copy is pinned only on request."""
    if spec.instances > 1 and spec.launcher:
        raise WerflowError("--instances does not go with --ranks or --launcher. Choose one.")
    cpus = topology.choose(topology.read(), socket, listed)
    asked = socket is not None or listed is not None
    if asked and not topology.can_pin():
        raise WerflowError("--socket and --cpus need Linux.")
    if not topology.can_pin() or not (asked or spec.copies > 1 or spec.launcher):
        return spec.model_copy(update={"threads": threads or max(len(cpus) // spec.copies, 1)})
    shares = topology.divide(cpus, spec.copies, threads)
    return spec.model_copy(update={"threads": len(shares[0]), "cpus": shares})


def _variables(launch: Launch) -> dict[str, str]:
    return {"WERFLOW_BENCH_ID": launch.folder.path.name, "WERFLOW_BENCH_FOLDER": launch.spec.folder}


def dry_run(launch: Launch) -> str:
    """A shell script of the run's commands."""
    catalogue.check(launch.spec)
    spec = launch.spec
    lines = [
        f"# {'rank' if spec.launcher else 'instance'} {index}: CPUs {topology.spell(cpus)}"
        for index, cpus in enumerate(spec.cpus or [])
    ]
    names = (f"{name}={shlex.quote(value)}" for name, value in _variables(launch).items())
    lines += [f"export {' '.join(names)}", f"mkdir -p {shlex.quote(str(launch.folder.exchange))}"]
    commands = [launch.setup, str(launch.command(printable(spec))), launch.teardown]
    return scrub("\n".join([*lines, *filter(None, commands)]), spec.settings)


def _execute(launch: Launch, started: Invocation, environment: dict[str, str]) -> None:
    folder, timeout = launch.folder, launch.timeout
    deadline = time.time() + timeout if timeout else None
    with open(folder.lease, "w") as lease:
        with suppress(OSError):  # a lock of this host alone would not reach the workers
            fcntl.flock(lease, fcntl.LOCK_EX)
        print(deadline or "", end="", file=lease, flush=True)
        try:
            limit = timeout and timeout + DUMPING
            process.run(started.arguments, Path(), environment, folder.log, lease.fileno(), limit)
        except WerflowError as error:
            late = deadline is not None and time.time() > deadline
            raise WerflowError(_timed_out(launch) if late else _cause(launch, error)) from None


def _timed_out(launch: Launch) -> str:
    folder = launch.folder
    files = {index: folder.stacks_of(index) for index in range(launch.spec.copies)}
    dumps = {
        index: file.read_text(errors="replace") for index, file in files.items() if file.exists()
    }
    message = f"timed out after {launch.timeout:g} s"
    if not any(dumps.values()):
        return f"{message}, while no process of the benchmark was running."
    write_text(folder.stacks, "\n".join(f"Copy {n}: {dump}" for n, dump in dumps.items() if dump))
    return f"{message}. The threads' stacks are in {folder.stacks.name}."


def _cause(launch: Launch, error: WerflowError) -> str:
    """The error of the first copy to fail. The others may only have lost their peer."""
    files = map(launch.folder.part, range(launch.spec.copies))
    failed = [part for part in map(read_json, filter(Path.exists, files)) if "error" in part]
    return min(failed, key=lambda part: part["failed_at"])["error"] if failed else f"{error}."


def _attempt(launch: Launch, started: Invocation, outcome: Outcome) -> None:
    folder, environment = launch.folder, started.environment | _variables(launch)
    with hooks.between(launch.setup, launch.teardown, environment, folder.log, outcome.failures):
        begun = time.monotonic()
        try:
            _execute(launch, started, environment)
        finally:
            outcome.wall_time = time.monotonic() - begun
        files = list(map(folder.part, range(launch.spec.copies)))
        if not all(map(Path.exists, files)):
            raise WerflowError("the benchmark exited before it had measured anything.")
        outcome.parts = list(map(read_json, files))


def _prepare(launch: Launch) -> Invocation:
    catalogue.check(launch.spec)
    started = launch.command(launch.spec)
    if not shutil.which(started.arguments[0]):
        raise WerflowError(f"{started.arguments[0]} is not installed, or not on PATH.")
    launch.folder.exchange.mkdir(parents=True)
    return started


def _tidy(launch: Launch) -> str:
    """Remove the exchange folder, mask secrets in the log, and return the log's last lines."""
    folder = launch.folder
    shutil.rmtree(folder.exchange, ignore_errors=True)
    text = folder.log.read_text(errors="replace") if folder.log.exists() else ""
    write_text(folder.log, text := scrub(text, launch.spec.settings))
    return "\n".join(text.splitlines()[-LOG_LINES:])


def shell(launch: Launch, say: Say) -> int:
    started, folder = _prepare(launch), launch.folder
    environment, failures = started.environment | _variables(launch), list[str]()
    program = inner(printable(launch.spec), "python", launch.launcher_arguments)
    say(f"The benchmark would be run by:\n{Invocation(program)}")
    try:
        with hooks.between(launch.setup, launch.teardown, environment, folder.log, failures):
            status = subprocess.call(started.arguments, env=environment)
    finally:
        _tidy(launch)
        for failure in failures:
            say(f"Error: {failure}")
    return FAILED if failures else status


def run(launch: Launch, say: Say, complain: Say) -> int:
    """Run the benchmark, write its summary, and return the exit status."""
    started, folder, container = _prepare(launch), launch.folder, launch.container
    outcome, status = Outcome(time.time()), FAILED
    complain(f"Running. The output goes to {os.path.relpath(folder.log)}")
    try:
        _attempt(launch, started, outcome)
    except WerflowError as error:
        outcome.failures.insert(0, str(error))
    except KeyboardInterrupt:
        outcome.failures.insert(0, "interrupted.")
        status = INTERRUPTED
    setup = {
        "engine": container and container.engine,
        "image": container and container.image,
        "setup": launch.setup,
        "teardown": launch.teardown,
    }
    summary = summarise(launch.spec, outcome, launch.bounds, setup)
    write_json(folder.summary, summary)
    ending, result = _tidy(launch), summary["benchmark_result"]
    if outcome.parts:
        say(table.table([table.read(folder.summary)]))
    if outcome.failures and status != INTERRUPTED and ending:
        complain(ending)
    for failure in outcome.failures or result["failures"]:
        complain(f"Error: {scrub(failure, launch.spec.settings)}")
    say(f"Summary: {os.path.relpath(folder.summary)}")
    return status if outcome.failures else 0 if result["succeeded"] else OUT_OF_BOUNDS
