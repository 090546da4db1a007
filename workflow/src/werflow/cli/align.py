"""`werflow align`."""

import sys
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from werflow.cli.options import Force, Speakers, Tiers
from werflow.cli.transcribe import exit_on_sigterm
from werflow.common.machine import usable_cpus

SHOWN = 20  # failures
INPUTS = "Audio files or folders with .txt, .lab, TextGrid or ELAN files, or datasets."


def align(
    model: Annotated[Path, Argument(help="An exported folder, such as results/default/export.")],
    inputs: Annotated[list[Path], Argument(metavar="INPUT...", help=INPUTS)],
    out: Annotated[Path, Option(metavar="DIR", help="For TextGrids, CTMs and quality.csv.")],
    speakers: Speakers = None,
    tiers: Tiers = None,
    cores: Annotated[
        int | None, Option("--cores", "--threads", min=1, max=1024, help="Default: all.")
    ] = None,
    force: Force = False,
) -> None:
    """Find the times of the words and phones in transcribed speech."""
    from werflow.alignment import aligning
    from werflow.export.opening import open_export, private_copy

    export, out = open_export(model), out.expanduser()
    exit_on_sigterm()
    with private_copy(export, cores or len(usable_cpus())) as (export, kaldi):
        aligner = aligning.load_aligner(kaldi, export)
        given = aligning.read_transcribed(
            inputs, speakers or export.manifest.speakers, tiers=tiers or ()
        )
        aligned = aligning.align(aligner, given, out, force)
    problems = [problem for utterance in aligned for problem in utterance.problems]
    warnings = [*given.warnings, *(f"not aligned: {problem}" for problem in problems[:SHOWN])]
    if problems[SHOWN:]:
        warnings.append(f"{len(problems) - SHOWN} more are not aligned. quality.csv lists all.")
    if oov := list(dict.fromkeys(word for utterance in aligned for word in utterance.oov)):
        how = "guessed from their letters" if aligner.speller.g2p else "aligned as spoken noise"
        warnings.append(
            f"{len(oov)} words have no pronunciation, and are {how}: {', '.join(oov[:5])}."
        )
    print("".join(f"Warning: {line}\n" for line in warnings), end="", file=sys.stderr)
    whole = sum(not utterance.problems for utterance in aligned)
    partly = sum(bool(utterance.words and utterance.problems) for utterance in aligned)
    count = f"{whole} of {len(aligned)} utterances" + (f", and {partly} in part" if partly else "")
    print(f"Aligned {count}. {out}/quality.csv has the worst fits first.")
