"""The `werflow-runtime` command."""

import argparse
import io
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from werflow_runtime import writers
from werflow_runtime.bandwidth import narrow_band_warnings
from werflow_runtime.errors import WerflowError
from werflow_runtime.model import Model, load, whole_file
from werflow_runtime.new_words import read_word_list
from werflow_runtime.packing import pack
from werflow_runtime.sound_files import open_sound_file
from werflow_runtime.transcript import Transcript

STANDARD_INPUT = Path("-")
PIECE_BYTES = 4096


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("werflow-runtime", description="Run an exported recogniser.")
    commands = parser.add_subparsers(dest="command", required=True)
    transcribing = commands.add_parser("transcribe", help="Print what is said in audio.")
    packing = commands.add_parser("pack", help="Write what recognition needs as one file.")
    for command in (transcribing, packing):
        command.add_argument("model", type=Path, help="An exported folder, or a packed model.")
    packing.add_argument("file", type=Path, help="The file to write, such as model.zip.")
    option = transcribing.add_argument
    option("audio", type=Path, nargs="+", help="Audio files, or - for raw audio on standard input.")
    option("--rate", type=int, metavar="HZ", help="Of raw audio: 16-bit little-endian mono.")
    option("--format", type=str.lower, choices=writers.WRITERS, default="text")
    option("--out", type=Path, metavar="DIR", help="Write a file for each recording here.")
    option("--force", action="store_true", help="Replace files there that were edited.")
    option("--words", type=Path, metavar="FILE", help="New words, each perhaps with its phones.")
    return parser


def _check(given: argparse.Namespace) -> None:
    if STANDARD_INPUT in given.audio and (len(given.audio) > 1 or not given.rate):
        raise WerflowError("give - alone, and with its sample rate, as in --rate 16000.")
    for name, count in Counter(path.stem for path in given.audio).items():
        if count > 1:
            raise WerflowError(f"{count} files are named {name!r}. Transcribe them apart.")
    if len(given.audio) > 1 and not given.out and given.format in ("srt", "vtt", "textgrid"):
        raise WerflowError(f"{given.format}: each recording needs a file. Add --out DIR.")


def _from_standard_input(model: Model, rate: int, live: bool) -> Iterator[Transcript]:
    """The input's one transcript. If `live`, its text is printed at each pause instead."""
    stream, printed = model.stream(rate, partials=False), 0

    def print_new_words() -> int:
        if live and stream.words[printed:]:
            print(*(word.text for word in stream.words[printed:]), flush=True)
        return len(stream.words)

    while piece := sys.stdin.buffer.read(PIECE_BYTES):
        stream.accept(piece)
        printed = print_new_words()
    transcript = stream.finish()
    print_new_words()
    if not live:
        yield transcript


def _transcribe(given: argparse.Namespace) -> None:
    _check(given)
    model = load(given.model, read_word_list(given.words) if given.words else ())
    plain = given.format == "text"
    recordings: dict[str, str | None] = {path.stem: str(path) for path in given.audio}
    if given.audio == [STANDARD_INPUT]:
        transcripts = _from_standard_input(model, given.rate, live=plain and not given.out)
        recordings = {"stream": None}
    else:
        files, trained = list(map(whole_file, given.audio)), model.manifest.bandwidth
        for warning in narrow_band_warnings(files, open_sound_file, trained):
            print(f"Warning: {warning}", file=sys.stderr)
        transcripts = (model.transcribe(path, times=not plain)[0] for path in given.audio)
    if given.out:
        writers.write_files(transcripts, [given.format], given.out, recordings, given.force)
        return
    for transcript in transcripts:
        print(writers.printed(transcript, given.format), end="", flush=True)


def main(arguments: list[str] | None = None) -> None:
    given = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # on Windows a pipe's is a code page
    try:
        if given.command == "pack":
            pack(given.model, given.file)
        else:
            _transcribe(given)
    except (WerflowError, OSError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
