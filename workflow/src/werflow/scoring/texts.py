"""Reading a reference and systems' outputs, from whatever files and folders they are kept in."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import read_text
from werflow.corpus.audio import AUDIO_ENDINGS
from werflow.corpus.datasets import is_listed
from werflow.corpus.folders import is_draft
from werflow.corpus.inputs import is_manifest
from werflow.corpus.transcripts import TRANSCRIPT_ENDINGS, read_transcript
from werflow.scoring.cues import SUBTITLE_ENDINGS, read_json_output, read_subtitles
from werflow.scoring.entries import TextEntry, Texts
from werflow.scoring.folders import (
    dataset_entries,
    has_recordings,
    recording_name,
    refuse_drafts,
    transcript_files,
    turn_entries,
)
from werflow.scoring.lines import PlainLines, reference_has_ids
from werflow.scoring.pairing import spellings
from werflow.scoring.sclite import IGNORED, read_sclite
from werflow.scoring.sheets import is_sheet, read_sheet
from werflow_runtime.segments import Segment

_LABELS = re.compile(r"\s*\d+[.,]\d+\t\d+[.,]\d+\t|\s*0 \d{5,} ")  # Audacity's; HTK's and TIMIT's
_UNREAD_FORMATS = {
    "#!MLF!#": "HTK's MLF",
    "[Script Info]": "SubStation Alpha subtitles",
    'File type = "ooText': "a TextGrid under another ending",
    "<?xml": "XML",
    "<!DOCTYPE": "HTML",
    "{\\rtf": "RTF",
}


@dataclass(frozen=True)
class _Reader:
    """Reads the reference or, with `is_output`, a system's output."""

    is_output: bool
    tiers: Sequence[str]
    problems: Problems

    def read(self, path: Path) -> Texts | PlainLines:
        if path.is_dir():
            return self._folder(path)
        if not self.is_output and path.name.lower().endswith(AUDIO_ENDINGS):
            if path.exists():
                refuse_drafts(path)
            return Texts(path, dataset_entries(path, self.tiers, self.problems))
        if isinstance(texts := self._file(path, recording_name(path)), PlainLines):
            texts.check_columns()
        return texts

    def _annotation(self, path: Path, name: str) -> Texts:
        """A file such as the workflow finds beside audio. A system's turns are just timed text."""
        tiers = ("text", "* - text") if is_draft(path) else self.tiers
        segments = read_transcript(Segment(name, name, audio=""), path, tiers)
        turns = turn_entries(segments, self.is_output, self.problems)
        return Texts(
            path, [e._replace(id="") if self.is_output else e for e in turns], unnamed=True
        )

    def _file(self, path: Path, name: str) -> Texts | PlainLines:
        """A file in the format that its content shows. `name` serves if it names no recording."""
        ending = Path(path.name.lower().removesuffix(".gz")).suffix
        if is_manifest(path) and not ending.startswith(".json"):
            return read_sheet(path, name, self.is_output, self.problems)
        text = read_text(path)
        if (ending in TRANSCRIPT_ENDINGS and ending not in (".lab", ".txt")) or _LABELS.match(text):
            return self._annotation(path, name)
        for start in filter(text.lstrip().startswith, _UNREAD_FORMATS):
            raise WerflowError(
                f"{path}: this is {_UNREAD_FORMATS[start]}. Give plain text, SRT or a sheet."
            )
        if texts := read_json_output(path, text, name) or read_subtitles(path, text, name):
            return texts
        if ending in SUBTITLE_ENDINGS and text.strip():
            raise WerflowError(f"{path}: expected subtitles, with times such as 0:01,0 --> 0:02,5.")
        if is_manifest(path) or is_sheet(text):
            return read_sheet(path, name, self.is_output, self.problems)
        return read_sclite(path, ending) or PlainLines(path, name)

    def _recording(self, path: Path, name: str) -> Texts:
        """One of a folder's files. Plain lines there have no ids, since the file's name is one."""
        texts = self._file(path, name)
        if isinstance(texts, Texts):
            return texts
        lines = texts.without_ids.entries
        if not self.is_output:
            lines = [TextEntry(str(path), " ".join(line.text for line in lines), name, name)]
        elif is_draft(path) and lines[1:]:  # `transcribe` writes a line for each utterance
            lines = [line._replace(id=line.place) for line in lines]
        return Texts(path, lines)

    def _folder(self, root: Path) -> Texts:
        """A dataset, or else a file for each recording, as from `transcribe --out` or Whisper."""
        files = list(transcript_files(root, self.is_output))
        if (listed := is_listed(root)) or has_recordings(root):
            if not (self.is_output or listed):
                refuse_drafts(root)
            drafts = [(file, name) for file, name in files if self.is_output and is_draft(file)]
            if not drafts and (
                entries := dataset_entries(root, self.tiers, self.problems, self.is_output)
            ):
                return Texts(root, entries)
            files = drafts or files
        if not files:
            raise WerflowError(
                f"{root}: there are no transcripts here, such as .txt or .srt files."
            )
        entries, sclite = [], False
        for file, name in files:
            texts = self._recording(file, name)
            entries += texts.entries or [TextEntry(str(file), "", name)]
            sclite |= texts.sclite
        return Texts(root, entries, sclite)


def _names(texts: Texts) -> set[str]:
    """All that a line's id could be, if it stood for one of these utterances or recordings."""
    names = (name for e in texts.entries for name in (e.id, e.recording, e.audio) if name)
    return {spelling for name in set(names) for spelling in spellings(name)}


def _settle_output(lines: PlainLines, reference: Texts, reference_is_kaldi: bool) -> Texts:
    """A system's plain lines, with ids if the reference has some that they could be."""
    names = _names(reference)
    firsts = (spelling for first in lines.first_fields for spelling in spellings(first))
    if reference.unnamed and not reference.entries[0].id:
        one_id = len(lines.first_fields) == 1 and (lines.first_fields[0] in names or lines.numbered)
        return lines.with_ids if one_id else lines.without_ids
    is_one_recording = lines.name in names or len({e.recording for e in reference.entries}) == 1
    has_ids = reference_is_kaldi or not is_one_recording or not names.isdisjoint(firsts)
    return lines.with_ids if has_ids else lines.without_ids


def _check_distinct(texts: Texts, problems: Problems) -> None:
    places: dict[str, str] = {}
    for entry in (entry for entry in texts.entries if entry.id):
        if entry.id in places:
            repeat = f"{entry.place}: {entry.id!r} is already at {places[entry.id]}. Keep one."
            problems.error(repeat, str(texts.path))
        places[entry.id] = entry.place


def read_texts(
    paths: Sequence[Path], ids: bool | None, tiers: Sequence[str], problems: Problems
) -> list[Texts]:
    """The reference, which comes first, and each system's output. Any fault raises.

    `ids` says whether plain lines start with ids. By default, the files must show it.
    """
    files: list[Texts | PlainLines] = []
    for number, path in enumerate(paths):
        with problems.collect():
            files.append(_Reader(number > 0, tiers, problems).read(path.expanduser()))
    problems.raise_errors()
    if ids is not None:
        files = [f if isinstance(f, Texts) else f.with_ids if ids else f.without_ids for f in files]
    reference, *outputs = files
    is_kaldi = False
    if isinstance(reference, PlainLines):
        sure = [f for f in outputs if isinstance(f, Texts) and not f.unnamed]
        plain = [f for f in outputs if isinstance(f, PlainLines)]
        named = set[str]().union(*map(_names, sure))
        if is_kaldi := reference_has_ids(reference, named, plain):
            reference.check_title(named.union(*(lines.first_fields for lines in plain)))
        reference = reference.with_ids if is_kaldi else reference.without_ids
        if not is_kaldi and plain:
            problems.warn(f"{reference.path}: its lines have no ids, so every word of them counts.")
    if all(entry.text == IGNORED for entry in reference.entries):
        raise WerflowError(f"{reference.path}: no words here. Is it the reference?")
    texts = [reference]
    texts += (
        f if isinstance(f, Texts) else _settle_output(f, reference, is_kaldi) for f in outputs
    )
    for file in texts:
        _check_distinct(file, problems)
    problems.raise_errors()
    return texts
