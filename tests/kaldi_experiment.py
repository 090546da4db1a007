"""An experiment as Kaldi's recipes leave it, written by Kaldi's own programs."""

import gzip
import os
import shutil
from collections import defaultdict

from support import SMALL, Project, read_table, write_table
from werflow.kaldi import install


def _data_directory(source, project, name, kaldi):
    data = f"data/{name}"
    shutil.copytree(source / data, project / data, ignore=shutil.ignore_patterns("wav.scp"))
    speakers = defaultdict(list)
    for key, speaker in read_table(project / data / "utt2spk").items():
        speakers[speaker].append(key)
    write_table(project / data / "spk2utt", {s: " ".join(keys) for s, keys in speakers.items()})
    chunks = sorted((source / f"results/work/default/features/features/{name}").glob("*.ark"))
    (project / "all.ark").write_bytes(b"".join(chunk.read_bytes() for chunk in chunks))
    kaldi(
        f"select-feats 0-12 ark:all.ark ark:- | copy-feats --compress=true ark:- "
        f"ark,scp:{data}/feats.ark,{data}/feats.scp && rm all.ark && "
        f"sort -o {data}/feats.scp {data}/feats.scp && "
        f"compute-cmvn-stats --spk2utt=ark:{data}/spk2utt scp:{data}/feats.scp "
        f"ark,scp:{data}/cmvn.ark,{data}/cmvn.scp"
    )


def make_experiment(source, folder):
    """`source` is a finished run from audio, whose GMM and graph this one borrows."""
    project, work = Project(folder), source / "results/work/default"
    path = os.pathsep.join([*install.locate(), os.environ["PATH"]])

    def kaldi(script):
        project.command(["bash", "-o", "pipefail", "-c", script], env={"PATH": path, "LC_ALL": "C"})

    for name in ("train", "dev", "test"):
        _data_directory(source, project, name, kaldi)
    for name in ("train", "dev"):
        (target := project / f"exp/tri1_ali_{name}").mkdir(parents=True)
        shutil.copyfile(work / "gmm/tri/final.mdl", target / "final.mdl")
        for job, part in enumerate(sorted((work / "alignments" / name).glob("*.ark")), 1):
            (target / f"ali.{job}.gz").write_bytes(gzip.compress(part.read_bytes()))
    (project / "exp/tri1/graph").mkdir(parents=True)
    for name in ("HCLG.fst", "words.txt"):
        shutil.copyfile(work / "graph" / name, project / "exp/tri1/graph" / name)
    project.write_config({k: v for k, v in SMALL.items() if k not in ("lexicon", "gmm")})
    aligned = {name: {"alignments": f"exp/tri1_ali_{name}"} for name in ("train", "dev")}
    project.configure(datasets=aligned, graph="exp/tri1/graph")
    return project
