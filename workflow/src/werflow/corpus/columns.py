"""What a column of a manifest holds, by its name in any toolkit or spreadsheet."""

import re
from collections.abc import Iterable
from typing import NamedTuple

ALIASES = {
    "path": (
        *("path", "wav_filename", "audio", "audio_filepath", "file", "filename", "wav"),
        *("file_name", "audio_path", "audio_file", "wav_path", "file_path", "filepath"),
        *("audio_filename", "audio_file_name", "wav_file", "sound_file", "recording", "clip"),
    ),
    "text": (
        *("text", "transcript", "sentence", "transcription"),
        *("wrd", "words", "normalized_text"),
        *("reference", "ref", "ref_text", "reference_text", "ground_truth", "target_text"),
    ),
    "prediction": (  # a recogniser's text, which only `werflow score` reads
        *("pred_text", "pred", "prediction", "predictions", "predicted", "predicted_text"),
        *("pred_str", "hyp", "hyp_text", "hypothesis", "asr", "asr_text", "asr_output"),
    ),
    "speaker": (
        *("speaker", "client_id", "speaker_id", "spk_id", "speaker_name", "spk"),
        *("participant", "participant_id", "talker", "reader"),
    ),
    "id": ("id", "utterance", "utt_id"),
    "channel": ("channel",),
    "subset": ("split", "subset", "set", "partition", "data_split", "part", "dataset", "fold"),
}
"""For each role, the names that it goes by. Of several in one sheet, the earliest here counts."""
TIME_ALIASES = {
    "start": ("start", "begin", "beg", "onset", "tmin", "xmin", "from", "t0", "in"),
    "end": ("end", "finish", "tmax", "xmax", "to", "until", "out"),
    "stop": ("stop",),
    "duration": ("duration", "dur"),
}
"""The same for times, whose names may also have a unit and words such as `time`."""
UNITS = {
    **dict.fromkeys(("s", "sec", "secs", "second", "seconds"), 1.0),
    **dict.fromkeys(("ms", "msec", "msecs", "millis", "millisecond", "milliseconds"), 1000.0),
    **dict.fromkeys(("min", "mins", "minute", "minutes"), 1 / 60),
    **dict.fromkeys(("sample", "samples"), 0.0),
}
"""How many of each make a second. 0 for samples, where the recording decides."""
_FILLERS = {"time", "timestamp", "timecode", "tc", "t", "at", "segment", "seg", "utterance", "utt"}
_CLOCK_FORM = re.compile(r"\b((h+:)?m+:ss|ss(?=\.))([.,]\w+)?", re.I)  # as in ELAN's hh:mm:ss.ms


class Column(NamedTuple):
    """A sheet's column: where it is, and the unit of its times."""

    position: int
    unit: str = ""
    """A key of `UNITS`, if the name of a time has one."""


def name_words(name: str) -> list[str]:
    """The words in a column's or file's name, in small letters.

    >>> name_words(' "startTime (ms)"'), name_words("SpeakerID")
    (['start', 'time', 'ms'], ['speaker', 'id'])
    """
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def _time_name(name: str) -> tuple[str, str]:
    """What is left of a name without its unit and its filling words, and that unit.

    >>> _time_name("Start time in ms"), _time_name("Begin Time - ss.msec"), _time_name("endtime")
    (('start', 'ms'), ('begin', 's'), ('end', ''))
    """
    words = [word.removesuffix("time") for word in name_words(_CLOCK_FORM.sub(" s ", name))]
    unit = next((word for word in words if word in UNITS), "")
    rest = [word for word in words if word and word != unit and word not in _FILLERS]
    return "_".join(rest[:-1] if rest[1:] and rest[-1] == "in" else rest), unit


def find_columns(names: Iterable[str]) -> dict[str, Column]:
    """The column that plays each role."""
    names = list(names)
    plain = ["".join(name_words(name)) for name in names]
    columns = {}
    for role, aliases in ALIASES.items():
        if known := [name for alias in aliases if (name := alias.replace("_", "")) in plain]:
            columns[role] = Column(plain.index(known[0]))
    times: dict[str, Column] = {}
    for position, (name, unit) in enumerate(map(_time_name, names)):
        times.setdefault(name, Column(position, unit))
    for role, aliases in TIME_ALIASES.items():
        # `from` or `out` alone is more likely a place or a file.
        lone = {"from", "in"} if times.keys().isdisjoint({"to", "until", "out"}) else set()
        lone |= {"to", "out"} if times.keys().isdisjoint({"from", "in", "start"}) else set()
        if known := [alias for alias in aliases if alias in times and alias not in lone]:
            columns[role] = times[known[0]]
    if "offset" in times:  # NeMo's is a start; a phonetician's, beside an onset, is an end
        columns.setdefault("end" if "start" in columns else "start", times["offset"])
    return columns
