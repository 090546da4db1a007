"""Lhotse's cuts, supervisions and recordings, as the rows of a plain manifest."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any

from werflow.common.errors import WerflowError

Record = dict[str, Any]
Records = Iterable[tuple[str, Record]]
"""JSON objects, each with its `file:line`."""


def recognises(record: Record) -> bool:
    supervision = "recording_id" in record and not any("audio" in key for key in record)
    return supervision or not record.keys().isdisjoint({"supervisions", "sources", "tracks"})


def _audio(recording: Record, channel: int | list[int]) -> dict[str, str]:
    """The file that holds a channel, and the channel's number within that file."""
    if recording.get("transforms"):
        raise WerflowError("the recording is transformed. Save its audio, or give the original.")
    wanted = channel if isinstance(channel, list) else [channel]
    for source in recording["sources"]:
        if source["type"] != "file":
            raise WerflowError(
                f"a source of type {source['type']!r} is not read. Save the audio as files, or "
                "use `lhotse kaldi export`."
            )
        if sorted(wanted) == sorted(source["channels"]):
            return {"path": str(source["source"])}
        if len(wanted) == 1 and wanted[0] in source["channels"]:
            index = source["channels"].index(wanted[0])
            return {"path": str(source["source"]), "channel": str(index)}
    raise WerflowError(f"no one file holds just the channels {wanted}. Choose one channel.")


def _row(segment: Record, recording: Record, offset: float) -> dict[str, str]:
    """The row of a supervision, or of a cut that has none."""
    row = {key: str(value) for key, value in segment.items() if key in ("id", "text", "speaker")}
    start, seconds = max(offset + segment["start"], 0), segment["duration"]
    row |= _audio(recording, segment.get("channel", 0))
    if start or "channel" in row or abs(seconds - recording["duration"]) > 1e-4:
        row |= {"start": str(float(start)), "duration": str(float(seconds))}
    return row


def _of_cut(cut: Record) -> list[dict[str, str]]:
    if "recording" not in cut:
        raise WerflowError("the cut is mixed, padded or without audio. Give the plain cuts.")
    rows = [_row(part, cut["recording"], cut["start"]) for part in cut.get("supervisions", ())]
    return rows or [_row(cut, cut["recording"], 0)]


def _recordings(supervisions: Path, read: Callable[[Path], Records]) -> dict[str, Record]:
    path = supervisions.with_name(supervisions.name.replace("supervisions", "recordings"))
    if path == supervisions or not path.exists():
        raise WerflowError(
            "these supervisions need their recordings beside them, under the same name with "
            "`recordings` for `supervisions`. Or give a cuts manifest."
        )
    return {recording["id"]: recording for _, recording in read(path)}


def rows(
    records: Records, path: Path, read: Callable[[Path], Records]
) -> Iterator[tuple[str, dict[str, str]]]:
    """A row for each supervision. `read` gives the records of another file."""
    recordings: dict[str, Record] = {}
    for place, record in records:
        try:
            if "recording_id" in record:
                recordings = recordings or _recordings(path, read)
                record_rows = [_row(record, recordings[record["recording_id"]], 0)]
            elif "sources" in record:
                record_rows = [
                    {"id": str(record["id"])} | _audio(record, record["sources"][0]["channels"])
                ]
            else:
                record_rows = _of_cut(record)
        except (LookupError, TypeError, AttributeError) as error:
            raise WerflowError(f"{place}: not as lhotse writes it ({error!r}).") from None
        except WerflowError as error:
            raise WerflowError(f"{place}: {error}") from None
        yield from ((place, row) for row in record_rows)
