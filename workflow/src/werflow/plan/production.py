"""The jobs that put a trained experiment into one self-contained folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from werflow import __version__
from werflow.plan import recognition
from werflow.plan.hmm import File, Graph
from werflow.plan.jobs import Given, Job
from werflow.plan.sets import Sets
from werflow.plan.trained_hmm import TrainedHmm
from werflow.plan.training import Training

FORMAT = 1
INSTALLED = ("site-packages", "dist-packages")


def _word_bounds(sets: Sets, graph: Graph) -> tuple[str | None, File | None]:
    """What tells where one word ends and the next begins."""
    if graph.lexicon:
        return "lexicon", graph.lexicon
    path = Path(graph.graph.value).with_name("phones") / "word_boundary.int"
    return ("phones", sets.survey.file(path)) if path.exists() else (None, None)


def _library(sets: Sets, library: str) -> tuple[str, dict[str, Path]] | None:
    """The file to start from and all files, by their names under a root. None if installed."""
    files = [Path(file) for file in sets.jobs.code.of_library(library)[1]]
    start = files[0]
    if library.endswith(".py") or Path(f"{library}.py").is_file():
        root = start.parent
    else:
        root = start.parents[library.count(".") + (start.name == "__init__.py")]
        if root.name in INSTALLED:
            return None
        for package in start.relative_to(root).parents[:-1]:
            if (root / package / "__init__.py").is_file():
                files += map(Path, sets.jobs.code.of_library(".".join(package.parts))[1])
    named = {
        file.relative_to(base).as_posix(): file
        for file in reversed(files)
        if (base := next((b for b in (root, Path.cwd()) if file.is_relative_to(b)), None))
    }
    return start.relative_to(root).as_posix(), named


def _code(sets: Sets) -> tuple[dict[str, str | None], dict[str, Given]]:
    """Where each of the user's libraries is in `code.zip`, and that archive's members."""
    libraries: dict[str, str | None] = {}
    members: dict[str, Given] = {}
    for number, library in enumerate(sets.config.model.user_libraries, 1):
        libraries[library] = None
        if found := _library(sets, library):
            libraries[library] = f"{number}/{found[0]}"
            members |= {f"{number}/{n}": sets.survey.file(path) for n, path in found[1].items()}
    return libraries, members


def _archives(sets: Sets, name: str) -> dict[str, dict[str, Any]]:
    """How a set's streams were read, where that was not plainly from its `feats.scp`."""
    dataset = sets.config.datasets[name]
    usual = Path(dataset.dir, "feats.scp").expanduser().absolute()
    return {
        stream: {
            "scp": None if Path(given.scp).expanduser().absolute() == usual else given.scp,
            "pipe": given.pipe,
        }
        for stream, given in dataset.archives.items()
        if stream in sets.config.feature_streams
        and sets.feature_settings(stream)["type"] == "kaldi"
    }


def _add_export(training: Training, output: str) -> None:
    sets, config = training.sets, training.config
    system = recognition.network_system(training, sets.name, output)
    example = (config.test_sets or config.use.dev)[0]
    graph = system.graph(example)
    (bounds_kind, bounds), (libraries, code) = _word_bounds(sets, graph), _code(sets)
    given = isinstance(graph.model, Given)
    lms, hmm = recognition.rescoring_lms(sets, graph), training.hmm
    gmms = hmm.gmms if isinstance(hmm, TrainedHmm) and config.adapted_streams else None
    inputs = {
        "model": training.model,
        "weights": recognition.weights(sets, system),
        # Elsewhere a given HMM counts by its structure alone, but here its bytes are a result.
        "transitions": sets.survey.file(graph.model.value) if given else graph.model,
        "graph": graph.graph,
        "words": graph.words,
        "word_bounds": bounds,
        "code": code,
        "old_lm": lms.get("old"),
        "new_lm": lms.get("new"),
        "transform": gmms and gmms.lda["transform"],
        "unadapted": gmms and gmms.sat["unadapted"],
    }
    settings = {
        "format": FORMAT,
        "werflow": __version__,
        "experiment": sets.name,
        "output": output,
        "decode": config.decode.model_dump(),
        "ignore": config.score.ignore,
        "mbr": config.score.mbr,
        "rescore": bool(lms),
        "fmllr": gmms and {"context": config.gmm.lda.context, **gmms.phones},
        "word_bounds": bounds_kind,
        "libraries": libraries,
        "archives": _archives(sets, example),
    }
    sets.add("export", {}, inputs, settings)


def add_exports(experiments: dict[str, Training]) -> None:
    """Each experiment's first decoded output, with the graph of its first test set."""
    for training in experiments.values():
        if decoded := training.config.decoded_outputs:
            _add_export(training, decoded[0])


def exported(jobs: Iterable[Job]) -> list[str]:
    return [job.outputs["settings"] for job in jobs if job.rule.name == "export"]
