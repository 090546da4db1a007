"""Folders of recordings, each with its transcript in a file of the same name."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_lines
from werflow.corpus.audio import AUDIO_ENDINGS
from werflow.corpus.manifest import as_id, ids_for
from werflow.corpus.text import single_spaced
from werflow.corpus.textgrids import Turn, read_turns
from werflow_runtime.segments import Segment

TRANSCRIPT_ENDINGS = (".lab", ".txt", ".textgrid")  # the first that is there counts
_TIMED = re.compile(r"\s*([0-9]+(?:[.,][0-9]+)?)(\s+)([0-9]+(?:[.,][0-9]+)?)\s+(.*)")


def _read_plain(path: Path) -> list[Turn]:
    """Audacity's labels are turns. The times in HTK's and TIMIT's files are dropped."""
    lines = [(n, line) for n, line in read_lines(path) if line.strip() and line[:2] != "\\\t"]
    timed = [(n, match) for n, line in lines if (match := _TIMED.fullmatch(line))]
    if timed and len(timed) == len(lines):
        if all(match[2] == "\t" and not match[1].isdigit() for _, match in timed):
            seconds = {x: float(x.replace(",", ".")) for _, m in timed for x in (m[1], m[3])}
            spoken = ((n, m) for n, m in timed if m[4].strip() and seconds[m[1]] < seconds[m[3]])
            return [Turn(m[4], (seconds[m[1]], seconds[m[3]]), line=n) for n, m in spoken]
        if timed[-1][1][3].isdigit() and int(timed[-1][1][3]) > 9999 and timed[0][1][1] == "0":
            lines = [(n, match[4]) for n, match in timed]
    return [Turn(" ".join(line for _, line in lines))]


def read_transcript(path: Path, tiers: Sequence[str] = ()) -> list[Turn]:
    """What is said in a recording, from a .txt, .lab or TextGrid file."""
    return read_turns(path, tiers) if path.suffix.lower() == ".textgrid" else _read_plain(path)


def pair_files(folder: str, names: list[str]) -> Iterator[tuple[Path, Path | None]]:
    """Of one recording in two formats, the first in `AUDIO_ENDINGS` counts."""
    by_stem: dict[str, dict[str, str]] = {}
    for name in sorted(name for name in names if not name.startswith(".")):
        stem, ending = os.path.splitext(name)
        if ending.lower() in TRANSCRIPT_ENDINGS and stem.lower().endswith(AUDIO_ENDINGS):
            stem = os.path.splitext(stem)[0]  # a.wav.txt
        by_stem.setdefault(single_spaced(stem), {})[ending.lower()] = name
    for files in by_stem.values():
        audio, text = (
            next((Path(folder, files[ending]) for ending in endings if ending in files), None)
            for endings in (AUDIO_ENDINGS, TRANSCRIPT_ENDINGS)
        )
        if audio:
            yield audio, text


def find_recordings(root: Path) -> list[tuple[Path, Path | None]]:
    """Each audio file below a folder, with its transcript's file if it has one."""
    found: list[tuple[Path, Path | None]] = []
    visited = set()
    for folder, inner, names in os.walk(root, followlinks=True):
        if (real := os.path.realpath(folder)) in visited:
            inner.clear()
            continue
        visited.add(real)
        inner[:] = sorted(name for name in inner if not _is_aside(folder, name))
        found += pair_files(folder, names)
    return found


def _is_aside(folder: str, name: str) -> bool:
    """Hidden, or made by a run whose working folder is the corpus, or is inside it."""
    working = folder if name == "results" else os.path.join(folder, name)
    own = os.path.exists(os.path.join(working, "config/config.yaml"))
    return own or name.startswith((".", "__MACOSX"))


def read_utterances(
    audio: Path, key: str, speaker: str, transcript: Path, tiers: Sequence[str]
) -> Iterator[Segment]:
    for turn in read_transcript(transcript, tiers):
        name, who = key, as_id(turn.speaker)
        if turn.span:
            name = "-".join(filter(None, [key, who, f"{round(turn.span[0] * 1000):08}"]))
        who = who or speaker or key
        text, place = single_spaced(turn.text), f"{transcript}:{turn.line}"
        yield Segment(name, who, text, str(audio), turn.span, place, key if turn.span else None)


def read_folder(root: Path, problems: Problems, tiers: Sequence[str] = ()) -> list[Segment]:
    """Each folder in `root` is a speaker's. A recording with no transcript has None for text."""
    recordings = find_recordings(root)
    inner = [audio.relative_to(root) for audio, _ in recordings]
    keys = ids_for([os.fsencode(path).decode(errors="replace") for path in inner])
    transcribed, utterances = any(text for _, text in recordings), list[Segment]()
    for (audio, transcript), path, key in zip(recordings, inner, keys, strict=True):
        speaker = as_id(os.fsencode(path.parts[0]).decode(errors="replace")) * (len(path.parts) > 1)
        bare = Segment(key, speaker or key, audio=str(audio), place=str(audio))
        try:
            utterances += (
                read_utterances(audio, key, speaker, transcript, tiers) if transcript else [bare]
            )
        except WerflowError as error:
            problems.error(str(error), f"{root} transcripts", key)
            bare.text = "?"  # so that a split does not take it for one that has no transcript
            utterances.append(bare)
        if transcribed and not transcript:
            said = f"{audio}: no .txt, .lab or .TextGrid file of this name is beside it. Add one."
            problems.error(said, f"{root} missing", key)
    return utterances
