"""A working folder with a few minutes of the demo's real speech, driven as a user would."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest
import yaml

from werflow.common.errors import WerflowError
from werflow.config.load import load
from werflow.config.merge import merge
from werflow.corpus.features import waveforms
from werflow.engine.digests import digest_file
from werflow.engine.layout import RECORDS
from werflow.engine.staleness import Staleness
from werflow.pipeline.build import build
from werflow_runtime.extractors import EXTRACTORS
from werflow_runtime.segments import Segment

ROOT = Path(__file__).parents[1]
DEMO = ROOT / "resources/demo"
SHARED = ROOT.parent / "shared"
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--snakefile", str(ROOT / "Snakefile")]
TIMEOUT = 400

needs_shared = pytest.mark.skipif(
    not SHARED.is_dir(), reason="the real data in ../shared is absent"
)

SMALL = {
    "datasets": {
        "train": {"dir": "data/train", "chunks": 2},
        "dev": {"dir": "data/dev", "chunks": 1},
        "test": {"dir": "data/test", "chunks": 2},
    },
    "lexicon": "lexicon.txt",
    "gmm": {"mono": {"iterations": 10}, "tri": {"iterations": 5, "leaves": 130}},
    "model": {"preset": "mlp", "networks": {"encoder": {"layers": 2, "size": 96}}},
    "train": {"epochs": 3},
    "decode": {"beam": 11, "lattice_beam": 2.5, "min_active": 20, "max_active": 1000},
    "score": {"lm_weights": [6, 9, 12], "penalties": [0]},
}


def read_table(path):
    return dict([*line.split(None, 1), ""][:2] for line in Path(path).read_text().splitlines())


def write_table(path, table):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text("".join(f"{key} {value}\n" for key, value in table.items()))


def raw_features(audio, settings, span=None):
    """A recording's frames, before any CMVN or deltas."""
    (samples,) = waveforms(
        [Segment("a", "a", audio=str(audio), span=span, place="here")], settings.rate
    )
    return EXTRACTORS[settings.type](settings)(samples)


class Project:
    def __init__(self, folder):
        self.folder = Path(folder)

    def __truediv__(self, name):
        return self.folder / name

    @classmethod
    def from_demo(cls, folder):
        """Short prompts only. The one voice is dealt into `takes`, which stand in for speakers."""
        self, known = cls(folder), set()
        (self / "audio").mkdir(parents=True)
        for name, count in [("train", 140), ("dev", 16), ("test", 16)]:
            text, audio = read_table(DEMO / name / "text"), read_table(DEMO / name / "wav.scp")
            fit = [key for key in text if 2 <= len(text[key].split()) <= 9]
            keys = [k for k in fit if name == "train" or known >= set(text[k].split())][:count]
            known |= {word for key in keys for word in text[key].split()}
            for key in keys:
                shutil.copyfile(ROOT / audio[key], self / f"audio/{key}.flac")
            write_table(self / f"data/{name}/text", {key: text[key] for key in keys})
            write_table(self / f"data/{name}/wav.scp", {k: f"audio/{k}.flac" for k in keys})
            takes = {key: f"{name}-take{n % 4}" for n, key in enumerate(keys)}
            write_table(self / f"data/{name}/utt2spk", takes)
        shutil.copyfile(DEMO / "lexicon.txt", self / "lexicon.txt")
        self.write_config(SMALL)
        return self

    def copy(self, folder, results=True):
        left_out = () if results else ("results", ".snakemake")
        shutil.copytree(
            self.folder, folder, symlinks=True, ignore=shutil.ignore_patterns(*left_out)
        )
        return Project(folder)

    @property
    def config(self):
        return yaml.safe_load((self / "config/config.yaml").read_text())

    def write_config(self, config):
        (self / "config").mkdir(parents=True, exist_ok=True)
        (self / "config/config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))

    def configure(self, **changes):
        self.write_config(merge(self.config, changes))

    def command(self, command, check=True, env=None, timeout=TIMEOUT):
        """The result's `stdout` has standard error too."""
        done = subprocess.run(
            list(map(str, command)),
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=timeout,
            check=False,
        )
        assert done.returncode == 0 or not check, done.stdout
        return done

    def werflow(self, *arguments, **options):
        return self.command([sys.executable, "-m", "werflow", *arguments], **options)

    def run(self, *arguments, target="results/wer.txt", **options):
        return self.command([*SNAKEMAKE, target, "--cores", "1", *arguments], **options)

    def pending(self, *arguments, target="results/wer.txt"):
        """How many jobs of each rule Snakemake's dry run lists."""
        output = self.run("-n", *arguments, target=target).stdout
        return Counter(re.findall(r"^(?:local)?rule (\w+):", output, re.M))

    def result(self, name="default/test"):
        results = json.loads((self / "results/wer.json").read_text())["results"]
        return next(r for r in results if f"{r['experiment']}/{r['set']}" == name)

    def errors(self, system="default"):
        """On dev and test together."""
        return sum(self.result(f"{system}/{name}")["errors"] for name in ("dev", "test"))

    def wer(self, system="default"):
        """On dev and test together, in percent."""
        words = sum(self.result(f"{system}/{name}")["words"] for name in ("dev", "test"))
        return 100 * self.errors(system) / words

    def plan(self):
        """The plan as the Snakefile would make it, in this process: far quicker than a dry run."""
        with contextlib.chdir(self.folder):
            return build(load())

    def steps(self, rule):
        return [step for step in self.plan().steps if step.rule == rule]

    def stale_steps(self):
        wer = [step for step in self.plan().results if step.rule == "wer"]
        with contextlib.chdir(self.folder):
            return Staleness().pending(wer)

    def stale(self):
        """What `pending` would say."""
        return Counter(step.rule for step in self.stale_steps())

    def make(self, rule, **options):
        """Run a rule's jobs, and what they need."""
        return self.run("--until", rule, **options)

    def work(self, link):
        """The keyed file behind a link in `work/default`, from the working folder."""
        return (self / "results/work/default" / link).resolve().relative_to(self.folder.resolve())

    def discard(self, *links):
        for link in links:
            (self / self.work(link)).unlink()

    def problems(self):
        with pytest.raises(WerflowError) as raised:
            self.plan()
        return str(raised.value)

    def published(self):
        """Every result that a clean run would give byte for byte, which leaves out timings."""
        files = [self / "results/wer.txt", self / "results/wer.json"]
        for name in {line.split()[-1].split("/")[0] for line in files[0].read_text().splitlines()}:
            files += (self / "results" / name).glob("*.safetensors")
            files += (self / "results" / name).glob("decode/*/*")
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in files}


def vouch_for(project, path, data):
    """Put `data` in a job's output, as if the job had made it."""
    old = digest_file(path)
    path.write_bytes(data)
    for record in (project / RECORDS).glob("*/*.json"):
        record.write_text(record.read_text().replace(old, digest_file(path)))


def overwrite(path):
    """A byte in the middle, leaving the size and the time as they were."""
    status, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 0x55
    path.write_bytes(data)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
