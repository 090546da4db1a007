"""A corpus as a working folder, and then as the Kaldi experiment that both sides train on."""

import gzip
import shutil
from collections import defaultdict
from collections.abc import Iterable
from contextlib import chdir
from pathlib import Path
from typing import Any

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import write_json
from werflow.config.data import MAIN_STREAM, Features
from werflow.config.load import DEFAULT_FILE, load
from werflow.corpus.datadir import read_datadir, write_table
from werflow.engine.inputs import File
from werflow.engine.records import Record
from werflow.engine.staleness import Staleness
from werflow.engine.step import Step, in_order
from werflow.features.transforms import moments
from werflow.kaldi.ark import read_ark, write_ark
from werflow.pipeline.build import build
from werflow.tools.bench.versus.setup import SETS, Cost, Setup
from werflow_runtime.segments import Segment

LEXICONS, LMS = ("*.dic", "lexicon.txt"), ("*.lm", "*.arpa", "*.arpa.gz")
GRAPH = "exp/tri/graph"


def alignments_of(name: str) -> str:
    return f"exp/ali_{name}"


def find(corpus: Path, patterns: Iterable[str]) -> Path | None:
    found = sorted(path.absolute() for pattern in patterns for path in corpus.glob(pattern))
    if len(found) > 1:
        raise WerflowError(f"{corpus} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def link(source: Path, folder: Path, names: Iterable[str]) -> None:
    for name in names:
        (folder / name).unlink(missing_ok=True)
        (folder / name).symlink_to(source.absolute() / name)


def from_audio(setup: Setup, folder: Path, **config: Any) -> None:
    """Make `folder` a working folder for the corpus, whose relative paths then hold there."""
    own = ("config", "results", "profiles", "output.log")
    names = [p.name for p in setup.corpus.glob("[!.]*") if p.name not in own]
    link(setup.corpus, folder, names)
    files = {"lexicon": find(setup.corpus, LEXICONS), "lm": find(setup.corpus, LMS)}
    config |= {key: path.name for key, path in files.items() if path}
    write_json(folder / DEFAULT_FILE, {"datasets": {n: f"data/{n}" for n in SETS}} | config)


def planned(folder: Path) -> dict[str, list[Any]]:
    """The steps that lead to a working folder's WER, by rule, inputs first."""
    jobs = defaultdict(list)
    with chdir(folder):
        results = build(load([DEFAULT_FILE])).results
        for step in in_order(each for each in results if each.rule == "wer"):
            jobs[step.rule].append(step)
    return jobs


def having(steps: Iterable[Step], **wildcards: str | int) -> list[Step]:
    return [step for step in steps if wildcards.items() <= step.at.items()]


def make(setup: Setup, folder: Path, steps: Iterable[Step]) -> Cost:
    with chdir(folder):
        places = [(step.rule, Staleness().wildcards(step)) for step in steps]
    jobs = (f"{rule}:{','.join(map('='.join, at.items()))}" for rule, at in places)
    return setup.werflow(folder, "--target-jobs", *jobs)


def made(folder: Path, file: File) -> str:
    """Where a finished step's output, or a given file, is in the working folder."""
    record = file.maker and Record.read(folder / file.maker.record)
    return record.outputs[file.output].path if record else file.location


def outputs(folder: Path, steps: Iterable[Step]) -> list[str]:
    return [made(folder, file) for step in steps for file in step.every_output]


def utterances(corpus: Path, name: str) -> list[Segment]:
    problems = Problems()
    with chdir(corpus):
        found = read_datadir(Path("data", name), problems, audio=True)
    problems.raise_errors()
    return sorted(found, key=lambda utterance: utterance.id.encode())


def write_speakers_and_text(data: Path, spoken: list[Segment]) -> None:
    write_table(data / "text", {each.id: each.text for each in spoken})
    write_table(data / "utt2spk", {each.id: each.speaker for each in spoken})
    speakers = defaultdict(list)
    for each in spoken:
        speakers[each.speaker].append(each.id)
    write_table(data / "spk2utt", {speaker: " ".join(ids) for speaker, ids in speakers.items()})


def _write_data(source: Path, target: Path, name: str, archives: list[str]) -> None:
    """Static features and speakers' moments, so that each side applies CMVN and deltas itself."""
    data, static = Path("data", name), Features().cepstra
    matrices = {key: m[:, :static] for path in archives for key, m in read_ark(source / path)}
    spoken = [each for each in utterances(source, name) if each.id in matrices]
    write_speakers_and_text(target / data, spoken)
    speakers: dict[str, Any] = defaultdict(int)
    for each in spoken:
        speakers[each.speaker] += moments(matrices[each.id])
    for kind, table in [("feats", matrices), ("cmvn", speakers)]:
        offsets = write_ark(target / data / f"{kind}.ark", table.items())
        places = {key: f"{data}/{kind}.ark:{offset}" for key, offset in offsets.items()}
        write_table(target / data / f"{kind}.scp", places)


def write_experiment(source: Path, target: Path) -> None:
    """Lay out a run's features, alignments and graph as Kaldi's recipes would."""
    jobs = planned(source)
    model = source / made(source, jobs["align"][0].gmm.model)
    for name in SETS:
        _write_data(
            source,
            target,
            name,
            outputs(source, having(jobs["features"], set=name, stream=MAIN_STREAM)),
        )
        (aligned := target / alignments_of(name)).mkdir(parents=True)
        shutil.copyfile(model, aligned / "final.mdl")
        for number, path in enumerate(outputs(source, having(jobs["align"], set=name)), 1):
            (aligned / f"ali.{number}.gz").write_bytes(gzip.compress((source / path).read_bytes()))
    (target / GRAPH).mkdir(parents=True)
    shutil.copyfile(model, (target / GRAPH).parent / "final.mdl")
    shutil.copyfile(source / made(source, jobs["graph"][0].out.graph), target / GRAPH / "HCLG.fst")
    shutil.copyfile(
        source / made(source, jobs["grammar"][0].out.words), target / GRAPH / "words.txt"
    )


def prepare(setup: Setup) -> Path:
    """The experiment's folder. The workflow makes only what is stale, so the GMM is made once."""
    folder = setup.folder("prepared", keep=True)
    # pytorch-kaldi drops test utterances that have no alignment. Nothing is tuned in this folder.
    from_audio(setup, folder, use={"dev": ["dev", "test"], "test": []})
    jobs = planned(folder)
    make(setup, folder, [*jobs["features"], *jobs["align"], *jobs["graph"]])
    write_experiment(folder, experiment := setup.folder("experiment"))
    return experiment
