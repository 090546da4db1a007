"""`werflow transcribe`."""

import signal
import sys
from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from werflow.errors import WerflowError


def _by_stream(option: str, given: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if not all(stream and value for stream, _, value in pairs):
        raise WerflowError(f"write {option} STREAM=VALUE, such as {option} features=...")
    return {stream: value for stream, _, value in pairs}


def transcribe(
    model: Annotated[Path, Argument(help="An exported folder, such as results/default/export.")],
    audio: Annotated[
        list[Path], Argument(help="Audio files, folders, Kaldi data directories or manifests.")
    ],
    ctm: Annotated[
        bool, Option("--ctm", help="Print CTM, with word times and confidences.")
    ] = False,
    speakers: Annotated[
        str, Option(metavar="folder|file|all", help="Which bare files are one speaker's.")
    ] = "folder",
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="For the network.")] = "auto",
    threads: Annotated[int, Option(min=1, max=1024, help="The network's CPU threads.")] = 1,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Let the model run network classes of its own.")
    ] = False,
    scp: Annotated[
        list[str] | None, Option(metavar="STREAM=FILE", help="Where Kaldi features are.")
    ] = None,
    pipe: Annotated[
        list[str] | None, Option(metavar="STREAM=COMMAND", help="What they pass through.")
    ] = None,
) -> None:
    """Print what is said in new speech, using an exported model."""
    import torch

    from werflow.inference.transcriber import transcripts

    torch.set_num_threads(threads)
    # Exiting by an exception removes the temporary files.
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    made = transcripts(
        model,
        *audio,
        times=ctm,
        speakers=speakers,
        device=device,
        trust_code=trust_code,
        scp=_by_stream("--scp", scp),
        pipe=_by_stream("--pipe", pipe),
    )
    with closing(made):
        for each in made:
            print(each.ctm() if ctm else each.line(), end="", flush=True)
            if not all(word.aligned for word in each.words or ()):
                print(f"Warning: some word times of {each.id} are approximate.", file=sys.stderr)
