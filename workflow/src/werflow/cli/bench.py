"""`werflow bench`."""

import shlex
import signal
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from werflow.common.errors import WerflowError
from werflow.common.signals import handling

OUTPUT = Path("bench-results")
CHOICES = {
    "mode": ("inference", "training"),
    "precision": ("fp32", "bf16", "int8"),
    "measure": ("speed", "accuracy", "both"),
    "device": ("cpu", "cuda"),
    "launcher": ("torchrun", "mpi"),
    "engine": ("docker", "podman", "apptainer"),
}
WHAT, CPUS, IMAGE, RUN = "What to measure", "CPUs and processes", "Container", "The run"


def _option(panel: str, text: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=text, rich_help_panel=panel, **more)


def _choice(panel: str, name: str, text: str) -> Any:
    def known(value: str | None) -> str | None:
        if value is not None and value not in CHOICES[name]:
            raise WerflowError(f"--{name} is one of {', '.join(CHOICES[name])}, not {value!r}.")
        return value

    return _option(panel, text, metavar="|".join(CHOICES[name]), callback=known)


def bench(
    arguments: Annotated[
        list[str] | None,
        Argument(metavar="NAME=VALUE", help="Settings; with --table, runs or summaries."),
    ] = None,
    benchmark: Annotated[str, _option(WHAT, "One of --list, or FILE.py:CLASS.")] = "acoustic",
    model: Annotated[
        str | None, _option(WHAT, "A preset (default mlp), config, checkpoint or export.")
    ] = None,
    mode: Annotated[str, _choice(WHAT, "mode", "What a step does.")] = "inference",
    precision: Annotated[str, _choice(WHAT, "precision", "Of the matrix products.")] = "fp32",
    data: Annotated[
        str, _option(WHAT, "`synthetic`, a dataset, or a run's folder of chunks.")
    ] = "synthetic",
    measure: Annotated[str, _choice(WHAT, "measure", "Accuracy needs real data.")] = "speed",
    batch_size: Annotated[
        int | None, _option(WHAT, "Utterances; frames when training a frame model.", min=1)
    ] = None,
    steps: Annotated[int, _option(WHAT, "Timed batches.", min=1, max=10**7)] = 50,
    warmup: Annotated[int, _option(WHAT, "Batches before those.", min=0, max=10**7)] = 5,
    device: Annotated[str, _choice(WHAT, "device", "For the network.")] = "cpu",
    trust_code: Annotated[
        bool, _option(WHAT, "Let the model run classes of its own.", "--trust-code")
    ] = False,
    socket: Annotated[int | None, _option(CPUS, "Pin to this socket's cores.")] = None,
    cpus: Annotated[str | None, _option(CPUS, "Pin to these CPUs.", metavar="0-3,8")] = None,
    threads: Annotated[
        int | None, _option(CPUS, "Intra-op, for each copy. Default: its cores.", min=1, max=1024)
    ] = None,
    inter_threads: Annotated[int, _option(CPUS, "Inter-op threads.", min=1, max=1024)] = 1,
    instances: Annotated[int, _option(CPUS, "Pinned copies that share weights.", min=1)] = 1,
    ranks: Annotated[int, _option(CPUS, "Copies that --launcher starts.", min=1)] = 1,
    launcher: Annotated[str | None, _choice(CPUS, "launcher", "Default: torchrun.")] = None,
    launcher_args: Annotated[str, _option(CPUS, "For torchrun or mpiexec.")] = "",
    image: Annotated[str | None, _option(IMAGE, "Run in this image, which has werflow.")] = None,
    engine: Annotated[str | None, _choice(IMAGE, "engine", "Default: by the image.")] = None,
    volume: Annotated[
        list[str] | None, _option(IMAGE, "Mount this too.", metavar="PATH[:INSIDE][:ro]")
    ] = None,
    shm_size: Annotated[str | None, _option(IMAGE, "Of /dev/shm.", metavar="8g")] = None,
    env: Annotated[
        list[str] | None, _option(IMAGE, "Pass on this variable, as proxies are.", metavar="NAME")
    ] = None,
    shell: Annotated[bool, _option(IMAGE, "Open a shell there instead.", "--shell")] = False,
    setup: Annotated[str | None, _option(RUN, "A shell command to run first.")] = None,
    teardown: Annotated[str | None, _option(RUN, "One that always runs last.")] = None,
    timeout: Annotated[
        float | None, _option(RUN, "Seconds until stacks are dumped and the run fails.")
    ] = None,
    least: Annotated[
        list[str] | None, _option(RUN, "Fail under this.", "--min", metavar="METRIC=NUMBER")
    ] = None,
    most: Annotated[
        list[str] | None, _option(RUN, "Fail over this.", "--max", metavar="METRIC=NUMBER")
    ] = None,
    output: Annotated[Path, _option(RUN, "Each run gets a folder in this one.")] = OUTPUT,
    upload: Annotated[str | None, _option(RUN, "Send summaries.", metavar="gs://…")] = None,
    dry_run: Annotated[bool, _option(RUN, "Only print the commands.", "--dry-run")] = False,
    listed: Annotated[bool, Option("--list", help="Show what can be measured.")] = False,
    tabled: Annotated[bool, Option("--table", help="Show earlier runs side by side.")] = False,
) -> None:
    """Measure speed and accuracy, and write a summary that compares with others.

    Exits with 3 if a metric is out of its bounds, and with 1 after any other failure.
    """
    from werflow.tools.bench import catalogue
    from werflow.tools.bench import launcher as runs
    from werflow.tools.bench.metrics import Bounds
    from werflow.tools.bench.spec import Spec, parse_settings

    if upload is not None:
        from werflow.tools.bench.sharing import check_bucket

        check_bucket(upload)
    if listed:
        return typer.echo(catalogue.listing())
    if tabled:
        return _table(list(map(Path, arguments or [])) or [output], None if dry_run else upload)
    if timeout is not None and not 0 < timeout < 10**8:
        raise WerflowError("--timeout is a number of seconds, above 0.")
    spec = Spec.model_validate(
        {
            "folder": runs.new_folder(output),
            "benchmark": benchmark,
            "model": model,
            "mode": mode,
            "precision": precision,
            "data": None if data == "synthetic" else data,
            "measure": measure,
            "batch_size": batch_size,
            "steps": steps,
            "warmup": warmup,
            "device": device,
            "trust_code": trust_code,
            "settings": parse_settings(arguments or []),
            "inter_threads": inter_threads,
            "instances": instances,
            "ranks": ranks,
            "launcher": launcher or ("torchrun" if ranks > 1 or launcher_args else None),
        }
    )
    launch = runs.Launch(
        runs.placed(spec, threads, socket, cpus),
        _container(image, engine, volume or [], shm_size, env or [], shell),
        _split(launcher_args),
        setup,
        teardown,
        timeout,
        Bounds.parse(least or [], most or []),
        shell,
    )
    return typer.echo(runs.dry_run(launch)) if dry_run else _start(launch, upload)


def _split(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise WerflowError(f"--launcher-args: {error}.") from None


def _container(
    image: str | None,
    engine: Any,
    volumes: list[str],
    shm_size: str | None,
    variables: list[str],
    shell: bool,
) -> Any:
    from werflow.tools.bench.command import Container, engine_for

    if image:
        return Container(image, engine or engine_for(image), volumes, shm_size, variables)
    if image is not None or engine or volumes or shm_size or variables or shell:
        raise WerflowError("--engine, --volume, --shm-size, --env and --shell need an --image.")
    return None


def _table(places: list[Path], url: str | None) -> None:
    from werflow.tools.bench import table

    files = table.find(places)
    typer.echo(table.table([table.read(file) for file in files]))
    if url:
        _upload(files, url)


def _upload(summaries: list[Path], url: str) -> None:
    from werflow.tools.bench.sharing import send

    for summary in summaries:
        typer.echo(f"Uploaded: {send(summary, url)}")


def _start(launch: Any, url: str | None) -> None:
    from werflow.tools.bench import launcher

    complain = partial(typer.echo, err=True)
    # Under nohup, a hang-up stays ignored.
    endings = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) != signal.SIG_IGN]
    with handling(endings, signal.default_int_handler):
        if launch.shell:
            raise typer.Exit(launcher.shell(launch, complain))
        status = launcher.run(launch, typer.echo, complain)

    if url and status != launcher.INTERRUPTED:
        _upload([launch.folder.summary], url)
    raise typer.Exit(status)
