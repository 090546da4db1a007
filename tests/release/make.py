"""Store what the installed werflow makes and says, as a release's pins. See README.md."""

import argparse
import io
import json
import math
import shutil
import socket
import sys
import tarfile
import tempfile
from collections import Counter
from pathlib import Path

import torch

import werflow as package
from release import probes, surface
from release.folder import (
    HERE,
    PLACEHOLDER,
    ROOT,
    command,
    files_under,
    link_demo,
    unpack,
    werflow,
    workflow,
)
from tiny_models import save_encoder, save_lm

DEMO = ROOT / "resources/demo"
SIZES = {"train": 90, "dev": 6, "test": 6}
# Of these folders, only what a later release may meet is stored: the rest is too large.
PRUNED = ("results/work/", "results/charts/", "results/monitor/", ".snakemake/", "runs/")
PRUNED += ("pretrained/",)  # an export must do without
KEPT = ("results/work/*/jobs/**/*.json", "results/work/plain/checkpoints/*", "runs/*/summary.json")
KEPT += ("results/work/chain/checkpoints/epoch8.*",)


def write_lines(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))


def write_corpus(folder):
    """Short prompts of the demo. Dev and test have only words that training has."""
    counts = Counter()
    for name, size in SIZES.items():
        rows = [line.split() for line in (DEMO / name / "text").read_text().splitlines()]
        rows = [row for row in rows if 3 <= len(row) <= 9]
        rows = [row for row in rows if name == "train" or counts.keys() >= set(row[1:])][:size]
        counts.update(word for row in rows for word in row[1:] if name == "train")
        keys, data = [row[0] for row in rows], folder / "data" / name
        write_lines(data / "text", map(" ".join, rows))
        write_lines(data / "wav.scp", (f"{k} resources/demo/audio/{k}.flac" for k in keys))
        write_lines(data / "utt2spk", (f"{key} allison-{name}" for key in keys))
    lexicon = (DEMO / "lexicon.txt").read_text().splitlines()
    write_lines(folder / "lexicon.txt", (line for line in lexicon if line.split()[0] in counts))
    counts["</s>"] = SIZES["train"]
    unigrams = [f"{math.log10(n / counts.total()):.4f} {word}" for word, n in counts.items()]
    header = ["\\data\\", f"ngram 1={len(counts) + 1}", "", "\\1-grams:", "-99 <s>"]
    write_lines(folder / "unigram.arpa", [*header, *unigrams, "", "\\end\\"])


def write_pretrained(folder):
    """A random encoder, and an LM that has learnt all of the demo's prompts, so that it counts."""
    lines = [line for name in SIZES for line in (DEMO / name / "text").read_text().splitlines()]
    prompts = [line.split(None, 1)[1] for line in lines]
    write_lines(folder / "prompts.txt", prompts[:200])
    save_encoder(folder / "pretrained/encoder")
    model, tokenizer = save_lm(folder / "pretrained/lm")
    text = "".join(f"{tokenizer.bos_token}{prompt.capitalize()}." for prompt in prompts)
    tokens = torch.tensor(tokenizer.encode(text))
    optimizer = torch.optim.Adam(model.parameters(), 0.02)
    for _ in range(300):
        batch = tokens[torch.randint(len(tokens) - 64, (8, 1)) + torch.arange(64)]
        model(batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    model.save_pretrained(folder / "pretrained/lm")


def write_history(folder):
    """Track a good, a failing and a worse commit, and leave a fourth for a later release."""
    repo, results = folder / "repo", folder / "results"
    git = ["git", "-c", "user.name=werflow", "-c", "user.email=werflow@example.org"]

    def commit(subject):
        command(repo, *git, "add", "--all")
        command(repo, *git, "commit", "--message", subject)

    def take_scores(experiment):
        lines = (results / "wer.txt").read_text().splitlines()
        (line,) = (line for line in lines if line.endswith(f" {experiment}/test"))
        write_lines(repo / "scores/wer.txt", [line.replace(experiment, "default")])
        shutil.copy(results / "wer.json", repo / "scores")
        decode = repo / "scores/default/decode"
        shutil.copytree(results / experiment / "decode", decode, dirs_exist_ok=True)

    write_lines(repo / "scores/wer.txt", ["%WER 0.00 default/test"])
    command(repo, *git, "init", "--template=", "--initial-branch=main")
    commit("Make no error")
    werflow(folder, *probes.TRACK)
    shutil.rmtree(repo / "scores")
    commit("Lose the scores")
    take_scores("every")
    commit("Use every network")
    werflow(folder, *probes.TRACK, status=3)
    take_scores("adapted")
    commit("Adapt to the speaker")


def pack(folder, path):
    """Without the files that tell where this machine keeps things, which are logs."""
    kept = {file for pattern in KEPT for file in folder.glob(pattern)}
    source = Path(package.__file__).parents[3]
    private = [sys.prefix, f"{Path.home()}/", source, ROOT, f'"{socket.gethostname()}"']
    with tarfile.open(path, "w:xz", preset=9) as archive:
        for file in files_under(folder):
            name = file.relative_to(folder).as_posix()
            if (name.startswith(PRUNED) and file not in kept) or "__pycache__" in name:
                continue
            content = file.read_bytes().replace(bytes(folder), PLACEHOLDER)
            if any(str(word).encode() in content for word in private):
                print(f"Left out, since it names this machine: {name}")
                continue
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))


def write_json(path, value):
    path.write_text(json.dumps(value, indent=0) + "\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", help="of the release: its folder here")
    release = HERE / parser.parse_args().name
    release.mkdir()
    with tempfile.TemporaryDirectory() as scratch:
        folder = shutil.copytree(HERE / "project", Path(scratch, "made"))
        link_demo(folder)
        write_corpus(folder)
        write_pretrained(folder)
        workflow(folder, "results/wer.txt", "exports")
        write_history(folder)
        werflow(folder, *probes.BENCH, "--output", "runs")
        pack(folder, release / "folder.tar.xz")
        stored = unpack(release, Path(scratch, "stored"))
        write_json(release / "answers.json", {n: ask(stored) for n, ask in probes.ALL.items()})
    checkout = Path(package.__file__).parents[3]
    names = {kind: read(checkout) for kind, read in surface.NAMES.items()}
    write_json(HERE / "surface.json", names | {"configs": surface.configs(checkout)})


if __name__ == "__main__":
    main()
