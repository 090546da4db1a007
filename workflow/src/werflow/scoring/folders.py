"""Finding the transcripts in a folder: a dataset's, or a file for each recording."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.datasets import is_datadir
from werflow.corpus.drafts import UNTRANSCRIBED, describe_untranscribed
from werflow.corpus.folders import describe_draft, files_by_stem, find_audio, is_draft, printable
from werflow.corpus.inputs import named_files, read_inputs
from werflow.corpus.manifest import as_id
from werflow.corpus.text import UNREADABLE_TEXT
from werflow.corpus.transcripts import TRANSCRIPT_ENDINGS
from werflow.scoring.cues import SUBTITLE_ENDINGS
from werflow.scoring.entries import TextEntry
from werflow.scoring.sclite import IGNORED
from werflow_runtime.segments import Segment

# Of a recording's files, the one with the earliest of these endings counts.
REFERENCE_ENDINGS = (*TRANSCRIPT_ENDINGS, ".stm", ".json", ".ctm", *SUBTITLE_ENDINGS, ".tsv")
OUTPUT_ENDINGS = (".json", ".ctm", *REFERENCE_ENDINGS)


def has_recordings(folder: Path) -> bool:
    with suppress(WerflowError):
        return any(file.path != file.transcript for file in find_audio(folder))
    return False


def refuse_drafts(audio: Path) -> None:
    """Stop if a recording's reference is a model's uncorrected output, as the workflow does."""
    for file in find_audio(audio) if audio.is_dir() else named_files([audio]):
        if file.transcript and is_draft(file.transcript):
            raise WerflowError(describe_draft(file.transcript))


def turn_entries(turns: Sequence[Segment], is_output: bool, problems: Problems) -> list[TextEntry]:
    """The entries of segments. A reference ignores the time of turns that no person transcribed."""
    left = [turn for turn in turns if turn.status in UNTRANSCRIBED]
    if left and not is_output:
        problems.warn(describe_untranscribed(left))

    def text(turn: Segment) -> str | None:
        if turn.status not in UNTRANSCRIBED:
            return turn.text
        return turn.written if is_output else IGNORED

    texts = ((turn, text(turn)) for turn in turns)
    return [TextEntry.of(turn)._replace(text=said) for turn, said in texts if said is not None]


def dataset_entries(
    path: Path, tiers: Sequence[str], problems: Problems, is_output: bool = False
) -> list[TextEntry]:
    """The transcribed utterances, as the workflow reads them. Faulty audio is no matter here."""
    faults, audio = Problems(), not is_datadir(path) or (path / "wav.scp").exists()
    sets = read_inputs([path], faults, tiers=tiers, audio=audio, transcribed=True)
    unreadable = {faults.culprits.get(error) for error in faults.errors.get(UNREADABLE_TEXT, ())}
    problems.take(faults, lambda culprit: not culprit or culprit in unreadable)
    return turn_entries([u for inputs in sets for u in inputs.segments], is_output, problems)


def recording_name(path: Path) -> str:
    """The recording that a file is named for. `transcribe --out` writes a slash as %2F."""
    return as_id(unquote(printable(Path(path.name.removesuffix(".gz")).stem)))


def transcript_files(root: Path, is_output: bool) -> Iterator[tuple[Path, str]]:
    """Each recording's file below a folder, with its name. Namesakes are told by their folders.

    What `werflow transcribe` wrote counts first in a system's folder, and last in a reference's.
    """
    endings, files = OUTPUT_ENDINGS if is_output else REFERENCE_ENDINGS, list[Path]()
    for folder in (root, *sorted(path for path in root.rglob("*") if path.is_dir())):
        if any(part.startswith((".", "__MACOSX")) for part in folder.relative_to(root).parts):
            continue
        for by_ending in files_by_stem(folder, (path.name for path in folder.iterdir())).values():
            ranked = [by_ending[ending] for ending in endings if ending in by_ending]
            files += sorted(ranked, key=lambda file: is_draft(file) != is_output)[:1]
    uses = Counter(map(recording_name, files))
    for file in files:
        folders = file.parent.relative_to(root).parts if uses[recording_name(file)] > 1 else ()
        yield file, as_id(" ".join([*folders, recording_name(file)]))
