"""How much speech a corpus has, and what of it is left out, for `werflow init` to tell."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from werflow.common.errors import WerflowError, counted
from werflow.common.files import nfc
from werflow.corpus.audio import Address, is_command, opened, probe
from werflow.corpus.eaf import is_eaf
from werflow.corpus.folders import find_audio
from werflow.corpus.tier_roles import Tier
from werflow.corpus.tiers import describe_tier, speech_tiers
from werflow.corpus.transcripts import annotation_file, is_from_elan, read_tiers
from werflow_runtime.segments import Segment

OPENED, RUN = 2000, 100  # files and commands that are measured; more are estimated from them


def _seconds(segment: Segment) -> float:
    """From a segment's start to the end of its recording. 0 if that cannot be read."""
    with suppress(WerflowError):
        with opened(audio := str(segment.audio)) as sound:
            stated = None if is_command(audio) else sound.stated_seconds()
        return max((stated or probe(audio).seconds) - segment.start, 0)
    return 0


def minutes(segments: Sequence[Segment]) -> str:
    """The length of these segments, as in `about 12.5 minutes`."""
    seconds = sum(s.span[1] - s.span[0] for s in segments if s.span and s.span[1] >= 0)
    unknown = [s for s in segments if not s.span or s.span[1] < 0]
    most = RUN if any(is_command(str(segment.audio)) for segment in unknown) else OPENED
    if sample := unknown[:: len(unknown) // (most + 1) + 1]:
        seconds += sum(map(_seconds, sample)) * len(unknown) / len(sample)
    return f"{'about ' * (len(sample) < len(unknown))}{seconds / 60:,.1f} minutes"


def describe_size(name: str, utterances: Sequence[Segment]) -> str:
    speakers = len({u.speaker for u in utterances if u.speaker != u.id})
    counts = counted(len(utterances), "utterance")
    counts += f", {counted(speakers, 'speaker')}" * bool(speakers)
    return f"{name}: {counts}, {minutes(utterances)}"


def describe_left(left: Sequence[Segment], why: str, noun: str = "utterance") -> list[str]:
    """A line for segments that are in no set, if there are any."""
    if not left:
        return []
    return [f"Left out: {counted(len(left), noun)} {why} ({minutes(left)}), such as {left[0].id}."]


def describe_tiers(utterances: Sequence[Segment], patterns: Sequence[str]) -> list[str]:
    """A line for each tier in these utterances' ELAN files, which says whether it is taken."""
    namesakes: dict[tuple[bool, str], list[Tier]] = {}
    files = {annotation_file(utterance) for utterance in filter(is_from_elan, utterances)}
    for path in sorted(filter(None, files)):
        tiers = read_tiers(path)
        spoken = {tier.name: tier for tier in speech_tiers(tiers, patterns, path)}
        for tier in tiers:
            name = nfc(tier.name)
            namesakes.setdefault((name in spoken, name), []).append(spoken.get(name, tier))
    return [
        f"{'Speech' if is_speech else 'Not speech'}: tier {describe_tier(tiers)}"
        for (is_speech, _), tiers in namesakes.items()
    ]


def unlisted_audio(corpus: Path, listed: Sequence[Segment]) -> list[Segment]:
    """The recordings in a corpus's folder that none of the `listed` segments is from."""
    sources = {Address.parse(segment.audio or "").source for segment in listed}
    if not corpus.is_dir() or any(map(is_command, sources)):
        return []
    stems = {os.path.splitext(os.path.realpath(source))[0] for source in sources}
    with suppress(WerflowError):  # a data directory holds no audio
        files = find_audio(corpus)  # the turns that an ELAN file lacks are counted elsewhere
        paths = (file.path for file in files if not is_eaf(file.transcript or ""))
        return [
            Segment(str(path.relative_to(corpus)), "", audio=str(path))
            for path in paths
            if os.path.splitext(os.path.realpath(path))[0] not in stems
        ]
    return []
