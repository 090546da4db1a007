"""A call of `transcribe`: its inputs, checked, and then recognised by any recogniser."""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import werflow_runtime
from werflow.common.errors import Problems
from werflow.corpus.audio import measure_recordings, opened
from werflow.corpus.inputs import read_inputs
from werflow.corpus.transcripts import warn_of_marked_turns
from werflow.export.stored_features import Archives
from werflow_runtime.arrays import CallAudio
from werflow_runtime.bandwidth import narrow_band_warnings
from werflow_runtime.new_words import read_word_list
from werflow_runtime.recogniser import Recogniser
from werflow_runtime.segments import Segment
from werflow_runtime.transcript import Transcript


class Transcription(NamedTuple):
    """A call whose inputs have all been checked."""

    recordings: dict[str, str | None]
    """The audio of each recording that it covers, by id."""
    transcripts: Iterator[Transcript]
    """Each is decoded as it is asked for."""


def _checked(
    recogniser: Recogniser,
    audio: CallAudio,
    archives: Archives,
    speakers: str | None,
    tiers: Sequence[str],
) -> list[tuple[Recogniser, list[Segment]]]:
    """Each input's utterances, with the recogniser for them. All faults are raised together."""
    problems, sets = Problems(), []
    archives.check()
    reads_audio = len(archives.streams) < len(recogniser.front_ends)
    inputs = read_inputs(audio.inputs, problems, speakers=speakers, tiers=tiers, audio=reads_audio)
    for given in inputs:
        for utterance, error in measure_recordings(given.segments):
            place = f"{utterance.place or utterance.audio}:"
            message = str(error) if str(error).startswith(place) else f"{place} {error}"
            problems.error(message, f"audio {error.kind}")
        with problems.collect():
            sets.append((archives.attach(recogniser, given, problems), given.segments))
    problems.raise_errors()
    for warning in problems.warnings:
        print(f"Warning: {warning}", file=sys.stderr)
    return sets


@contextmanager
def open_transcription(
    recogniser: Recogniser,
    audio: CallAudio,
    archives: Archives,
    *,
    times: bool,
    speakers: str | None,
    tiers: Sequence[str],
    plan: Callable[[list[Segment]], list[Segment]] | None,
) -> Iterator[Transcription]:
    """Check all of a call's inputs. Their transcripts can be drawn until the block ends."""
    checked = _checked(recogniser, audio, archives, speakers, tiers)
    sets = [(attached, plan(some) if plan else some) for attached, some in checked]
    utterances = [utterance for _, some in sets for utterance in some]
    if not plan:
        warn_of_marked_turns(utterances)
    for warning in narrow_band_warnings(utterances, audio.open, archives.manifest.bandwidth):
        print(f"Warning: {warning}", file=sys.stderr)
    transcripts = (
        transcript
        for attached, utterances in sets
        for transcript in attached.transcribe(utterances, audio.open, times)
    )
    with closing(transcripts):
        yield Transcription({u.recording_id: u.audio for u in utterances}, transcripts)


def runtime_transcription(
    model: Path,
    words: Path | None,
    audio: Sequence[Path],
    *,
    scp: Mapping[str, str],
    pipe: Mapping[str, str],
    **options: Any,
) -> AbstractContextManager[Transcription]:
    """As `open_transcription`, by `werflow_runtime`'s recogniser with a file's new `words`."""
    loaded = werflow_runtime.load(model, read_word_list(words) if words else ())
    given, archives = CallAudio.of(audio, None, opened), Archives(loaded.manifest, scp, pipe)
    return open_transcription(loaded.recogniser, given, archives, **options)
