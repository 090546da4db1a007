"""`transcribe --format eaf` and `--format textgrid`: which turns are filled, and in which files."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from werflow.common.errors import Message, WerflowError
from werflow.corpus.audio import Address, is_command, opened
from werflow.corpus.drafts import FILLABLE, SPEECH_TIER
from werflow.corpus.eaf import is_eaf
from werflow.corpus.tiers import is_of_words, speech_tiers
from werflow.corpus.transcripts import annotation_file, warn_of_marked_turns
from werflow.filling.elan import ElanEditor
from werflow.filling.praat import TextGridEditor
from werflow.filling.sheet import SHEET, FilledTurn, doubt, doubtful_words, sheet_text
from werflow.filling.speech import speech_outside, voiced_spans
from werflow_runtime.files import ANNOTATE, OutputFolder, written_by
from werflow_runtime.scripts import join_words
from werflow_runtime.segments import Segment, Span, Word
from werflow_runtime.subtitles import cue_words
from werflow_runtime.transcript import Transcript
from werflow_runtime.writers import file_name

_DRAFT = "draft"  # the ledger's command for a file that has nothing of a person's


@dataclass(frozen=True)
class _OpenTurn:
    """Where the words of a segment go."""

    tier: str
    span: Span | None
    """None if the words are to be divided into turns at their pauses."""
    is_new: bool = False
    """Whether the file does not have it yet."""
    participant: str = ""


@dataclass
class _Document:
    """A file to be written, and the turns that it waits for, by their segments' ids."""

    editor: ElanEditor | TextGridEditor
    destination: Path
    recording: str
    command: str = ANNOTATE
    """What the ledger says of it."""
    waiting: dict[str, _OpenTurn] = field(default_factory=dict)


def _mix(segments: Sequence[Segment]) -> str:
    """The audio of a recording's segments: their channel, or all if they are on several."""
    audio = {str(segment.audio) for segment in segments}
    return audio.pop() if len(audio) == 1 else Address.parse(audio.pop()).source


def _new_file(destination: Path, segments: Sequence[Segment]) -> _Document:
    """An ELAN file for a recording that has none, with a tier for each speaker that is named."""
    source = Address.parse(_mix(segments)).source
    editor = ElanEditor.blank(destination, None if is_command(source) else Path(source))
    document = _Document(editor, destination, segments[0].recording_id, _DRAFT)
    several_channels = len({segment.channel for segment in segments}) > 1
    for segment in segments:
        speaker = segment.speaker if segment.recording and segment.speaker != segment.id else ""
        label = speaker or (f"channel {segment.channel}" if several_channels else "")
        tier = f"{SPEECH_TIER}: {label}" if label else SPEECH_TIER
        span = (segment.start, segment.end) if segment.span else None
        document.waiting[segment.id] = _OpenTurn(tier, span, True, speaker)
    return document


def _open_turns(document: _Document, segments: list[Segment], patterns: Sequence[str]) -> None:
    """Find what is to be filled in somebody's file. `segments` gets those that it lacks."""
    editor, first, audio = document.editor, segments[0], _mix(segments)
    spoken = speech_tiers(tiers := editor.tiers(), patterns, editor.path)
    labelled = [tier.name for tier in spoken if tier.intervals]
    segments[:] = (segment for segment in segments if segment.span)
    for segment in (segment for segment in segments if segment.status in FILLABLE):
        document.waiting[segment.id] = _OpenTurn(labelled[segment.tier], segment.span)

    def add(tier: str, span: Span, is_new: bool) -> None:
        key = f"{document.recording}-new{len(segments):05}"
        same_tier = (s.speaker for s in segments if s.tier == positions.get(tier))
        speaker = next(same_tier, f"{document.recording}-{tier}".replace(" ", "_"))
        new = Segment(key, speaker, None, audio, span, first.place, document.recording, tier=-1)
        new.recording_seconds = first.recording_seconds
        segments.append(new)
        document.waiting[key] = _OpenTurn(tier, span, is_new)

    positions = {name: position for position, name in enumerate(labelled)}
    # A participant's tier that was not chosen has that person's turns all the same.
    people = [*spoken, *(tier for tier in tiers if tier.participant and tier.parent is None)]
    taken = [turn.span for tier in people for turn in tier.intervals if turn.span]
    whole = editor.extent[0], min(editor.extent[1], first.recording_seconds)
    with opened(audio) as sound:
        voiced = voiced_spans(sound, whole)
        if isinstance(editor, TextGridEditor):
            for tier, span in editor.empty_turns((tier.name for tier in spoken), taken, voiced):
                add(tier, span, is_new=False)
                taken.append(span)
        for span in speech_outside(sound, whole, taken, voiced):
            add(SPEECH_TIER, span, is_new=True)


class Filler:
    """Writes the ELAN files of a call to `transcribe`, and the TextGrids that people have marked.

    `plan` takes each set of segments before any is decoded, and `filled` takes the transcripts.
    """

    def __init__(
        self,
        inputs: Sequence[Path],
        formats: Sequence[str],
        patterns: Sequence[str],
        out: Path,
        force: bool = False,
    ) -> None:
        self._roots, self._formats, self._patterns, self._out = inputs, formats, patterns, out
        self._folder = cache(lambda path, command: OutputFolder(path, command, force))
        self._documents: dict[Path, _Document] = {}
        self._rows: list[FilledTurn] = []
        self._wordless = 0

    @property
    def textgrids(self) -> set[str]:
        """The names of the new TextGrids that are not needed, since a person's is filled."""
        filled = (document for path, document in self._documents.items() if not is_eaf(path))
        return {file_name(document.recording, "textgrid") for document in filled}

    def _destination(self, source: Path) -> Path:
        """Subfolders are kept, since they may name speakers, or the parts of a split."""
        roots = [root for root in self._roots if root.is_dir() and source.is_relative_to(root)]
        return self._out / (source.relative_to(roots[0]) if roots else source.name)

    def _reserve(self, document: _Document, source: str | None) -> None:
        path = document.destination
        if (other := self._documents.setdefault(path, document)) is not document:
            raise WerflowError(
                f"{path}: both {other.recording} and {document.recording} would be written there. "
                "Name the folder that holds both, or give each its own --out."
            )
        self._folder(self._out, _DRAFT).reserve({SHEET: None})
        self._folder(path.parent, document.command).reserve({path.name: source})

    def _editor(self, source: Path) -> ElanEditor | TextGridEditor | None:
        """The editor for a file, if its format was asked for and it has turns, not only words."""
        if is_eaf(source):
            return ElanEditor.open(source) if "eaf" in self._formats else None
        if "textgrid" not in self._formats or written_by(source) == "align":
            return None
        spoken = speech_tiers((editor := TextGridEditor(source)).tiers(), self._patterns, source)
        return None if any(map(is_of_words, spoken)) else editor

    def plan(self, segments: list[Segment]) -> list[Segment]:
        """A set's segments, with one more for each stretch of speech that its files do not mark.

        It raises if a file to be written would replace somebody's work.
        """
        recordings, unfilled = dict[str, list[Segment]](), list[Segment]()
        for segment in segments:
            recordings.setdefault(segment.recording_id, []).append(segment)
        for name, parts in recordings.items():
            source = annotation_file(parts[0])
            if source and (editor := self._editor(source)):
                document = _Document(editor, self._destination(source), name)
                self._reserve(document, str(source))
                _open_turns(document, parts, self._patterns)
            else:
                unfilled += parts
            if "eaf" in self._formats and parts and not is_eaf(source or ""):
                document = _new_file(self._out / file_name(name, "eaf"), parts)
                self._reserve(document, parts[0].audio)
        warn_of_marked_turns(unfilled)
        return [segment for parts in recordings.values() for segment in parts]

    def _fill(self, document: _Document, turn: _OpenTurn, words: Sequence[Word]) -> None:
        editor = document.editor
        self._wordless += not (words or turn.is_new)
        for part in ([words] if words else []) if turn.span else cue_words(words):
            span = turn.span or (part[0].start, max(part[-1].end, part[0].start + 0.01))
            text, doubtful = join_words([word.text for word in part]), doubtful_words(part)
            if turn.is_new:
                editor.add_turn(turn.tier, span, turn.participant)
            editor.fill(turn.tier, span, text, doubtful)
            file = str(document.destination.relative_to(self._out))
            start, end = (round(time - editor.origin, 3) for time in span)
            self._rows.append(FilledTurn(file, turn.tier, start, end, doubt(part), doubtful, text))

    def _write(self, document: _Document) -> None:
        path = document.destination
        self._folder(path.parent, document.command).write({path.name: document.editor.text(path)})

    def filled(self, transcripts: Iterable[Transcript]) -> Iterator[Transcript]:
        """Pass the transcripts on. Each file is written once it is whole, and then the sheet."""
        documents: dict[str, list[_Document]] = {}
        for document in self._documents.values():
            documents.setdefault(document.recording, []).append(document)
            if not document.waiting:
                self._write(document)
        for transcript in transcripts:
            for document in documents.get(transcript.recording, ()):
                if turn := document.waiting.pop(transcript.id, None):
                    self._fill(document, turn, transcript.words or ())
                    if not document.waiting:
                        self._write(document)
            yield transcript
        if files := {str(path.relative_to(self._out)) for path in self._documents}:
            sheet = sheet_text(self._out / SHEET, self._rows, files)
            self._folder(self._out, _DRAFT).write({SHEET: sheet})

    def summary(self) -> Message:
        """What was filled. Empty if there was no file to fill."""
        if not self._documents:
            return ""
        minutes = sum(row.end - row.start for row in self._rows) / 60
        left = f", and found no words in {self._wordless}" if self._wordless else ""
        return (
            f"Filled {len(self._rows)} turns ({minutes:.1f} minutes){left}. "
            f"{self._out / SHEET} has the likeliest errors first.\n"
        )
