"""`werflow transcribe`."""

import signal
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from werflow.cli.options import Force, Speakers, Tiers
from werflow.common.errors import WerflowError, suggest

if TYPE_CHECKING:
    from werflow_runtime.transcript import Transcript

FORMATS = ("text", "ctm", "srt", "vtt", "json", "textgrid", "eaf")


def exit_on_sigterm() -> None:
    """Make SIGTERM exit by an exception, which removes the temporary files."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))


def _chosen(given: list[str], audio: list[Path], out: Path | None) -> list[str]:
    """The output formats that the options name, checked against where they can go."""
    from werflow.corpus.inputs import is_manifest

    formats = list(dict.fromkeys(name.lower() for option in given for name in option.split(",")))
    for name in (chosen for chosen in formats if chosen not in FORMATS):
        raise WerflowError(f"there is no format {name!r}.{suggest(name, FORMATS)}")
    one_file = len(audio) == 1 and not audio[0].is_dir() and not is_manifest(audio[0])
    documents = {"textgrid", "eaf"} if one_file else {"textgrid", "eaf", "srt", "vtt"}
    if not out and (len(formats) > 1 or documents.intersection(formats)):
        raise WerflowError(f"{' and '.join(formats)}: these go in files. Add --out DIR.")
    return formats or ["text"]


def _warned(transcripts: Iterable["Transcript"]) -> Iterator["Transcript"]:
    for transcript in transcripts:
        yield transcript
        if not all(word.aligned for word in transcript.words or ()):
            print(f"Warning: some word times of {transcript.id} are approximate.", file=sys.stderr)


def _by_stream(option: str, given: list[str] | None) -> dict[str, str]:
    pairs = [text.partition("=") for text in given or []]
    if not all(stream and value for stream, _, value in pairs):
        raise WerflowError(f"write {option} STREAM=VALUE, such as {option} features=...")
    return {stream: value for stream, _, value in pairs}


def transcribe(
    model: Annotated[Path, Argument(help="An exported folder, such as results/default/export.")],
    audio: Annotated[
        list[Path], Argument(help="Audio or ELAN files, folders, Kaldi directories or manifests.")
    ],
    ctm: Annotated[
        bool, Option("--ctm", help="Print CTM, with word times and confidences.")
    ] = False,
    formats: Annotated[
        list[str] | None,
        Option("--format", metavar="|".join(FORMATS), help="With --out, it may be repeated."),
    ] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a file for each recording here.")
    ] = None,
    speakers: Speakers = None,
    tiers: Tiers = None,
    device: Annotated[str, Option(metavar="auto|cpu|cuda", help="For the network.")] = "auto",
    threads: Annotated[
        int, Option("--threads", "--cores", min=1, max=1024, help="For the network and the search.")
    ] = 1,
    trust_code: Annotated[
        bool, Option("--trust-code", help="Let the model run network classes of its own.")
    ] = False,
    scp: Annotated[
        list[str] | None, Option(metavar="STREAM=FILE", help="Where Kaldi features are.")
    ] = None,
    pipe: Annotated[
        list[str] | None, Option(metavar="STREAM=COMMAND", help="What they pass through.")
    ] = None,
    force: Force = False,
    runtime: Annotated[
        bool, Option("--runtime", help="Recognise as werflow-runtime does, without torch or Kaldi.")
    ] = False,
    words: Annotated[
        Path | None,
        Option(metavar="FILE", help="New words, each perhaps with its phones. Implies --runtime."),
    ] = None,
) -> None:
    """Print what is said in new speech, using an exported model."""
    chosen = _chosen([*(formats or []), *(["ctm"] if ctm else [])], audio, out)

    from werflow.filling.filler import Filler
    from werflow_runtime import writers

    filler = Filler(audio, chosen, tiers or (), out or Path(), force)
    exit_on_sigterm()
    options: dict[str, Any] = {
        "times": chosen != ["text"],
        "speakers": speakers,
        "tiers": tiers or (),
        "scp": _by_stream("--scp", scp),
        "pipe": _by_stream("--pipe", pipe),
        "plan": filler.plan,
    }
    with ExitStack() as stack:
        if runtime or words:
            from werflow.export.transcription import runtime_transcription

            transcription = runtime_transcription(model, words, audio, **options)
        else:
            from werflow.export.model import Model
            from werflow.export.opening import open_export

            loaded = Model(open_export(model), device, threads, trust_code, resident=False)
            transcription = stack.enter_context(loaded).transcription(*audio, **options)
        recordings, transcripts = stack.enter_context(transcription)
        if out:
            filled, others = filler.filled(_warned(transcripts)), [f for f in chosen if f != "eaf"]
            writers.write_files(filled, others, out, recordings, force, filler.textgrids)
            print(filler.summary(), end="")
            return
        for transcript in _warned(transcripts):
            print(writers.printed(transcript, chosen[0]), end="", flush=True)
