"""Manifests and data directories as other toolkits and spreadsheets write them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest
import soundfile

from werflow.common.errors import Problems, WerflowError
from werflow.corpus.datasets import read_dataset

RATE = 16000
PARTS = [("red", 0.0, 1.5), ("dark green", 1.5, 2.25), ("blue", 3.0, 4.0)]
SPANS = [(text, "set/long.wav", (start, end)) for text, start, end in PARTS]


@pytest.fixture(autouse=True)
def _a_recording(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("set").mkdir()
    soundfile.write("set/long.wav", np.zeros((4 * RATE, 2)), RATE)


def read(text, name="set/manifest"):
    Path(name).write_bytes(gzip.compress(text.encode()) if name.endswith(".gz") else text.encode())
    return read_folder(name)


def read_folder(location, audio=True):
    problems = Problems()
    with problems.collect():
        utterances = read_dataset(location, problems, audio)
    problems.raise_errors()
    return utterances


def found(utterances):
    return [(u.text, u.audio, u.span) for u in utterances]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


SHEETS = {
    "SpeechBrain, in samples": (
        "ID,duration,wav,start,stop,spk_id,wrd",
        lambda t, a, b: f"u{a},{b - a},$data_root/long.wav,{a * RATE:.0f},{b * RATE:.0f},s,{t}",
    ),
    "SpeechBrain, with the recording's duration": (
        "ID,duration,wav,start,stop,words",
        lambda t, a, b: f"u{a},4.0,set/long.wav,{a * RATE:.0f},{b * RATE:.0f},{t}",
    ),
    "SpeechBrain, in seconds": ("wav,start,stop,words", lambda t, a, b: f"long.wav,{a},{b},{t}"),
    "samples without a duration": (
        "wav,start,stop,text",
        lambda t, a, b: f"long.wav,{a * RATE:.0f},{b * RATE:.0f},{t}",
    ),
    "milliseconds": (
        "path,start,end,duration,text",
        lambda t, a, b: f"long.wav,{a * 1000:.0f},{b * 1000:.0f},{b - a},{t}",
    ),
    "Hugging Face": (
        "file_name,transcription,begin_time,end_time",
        lambda t, a, b: f"long.wav,{t},{a},{b}",
    ),
    "a German spreadsheet under a title": (
        "File name;export\n\nPath;Text;Start;End",
        lambda t, a, b: f"long.wav;{t};{a:.3f};{b:.3f}".replace(";0.", ";0,").replace(
            ".500", ",500"
        ),
    ),
    "a clock": ("path\ttext\tstart\tend", lambda t, a, b: f"long.wav\t{t}\t0:{a:05.2f}\t0:00:{b}"),
    "an offset": ("path,text,offset,duration", lambda t, a, b: f"long.wav,{t},{a},{b - a}"),
}


@pytest.mark.parametrize("form", SHEETS)
def test_each_row_is_its_own_span(form):
    header, row = SHEETS[form]
    assert found(read("\n".join([header, *(row(*part) for part in PARTS)]))) == SPANS


@pytest.mark.parametrize(
    ("names", "scale"),
    [
        ("onset,offset", 1),
        ("tmin,tmax", 1),
        ("From,To", 1),
        ("startTime,endTime", 1),
        ("segment_start_sec,segment_end_sec", 1),
        ("Begin Time - ss.msec,End Time - ss.msec", 1),
        ("Begin Time - msec,End Time - msec", 1000),
        ("start_ms,end_ms", 1000),
        ('"Start, in milliseconds",Stop [ms]', 1000),
        ("start (ms),end", 1000),
        ("start_sample,end_sample", RATE),
        ("start (min),end (min)", 1 / 60),
    ],
)
def test_names_and_units_of_times(names, scale):
    rows = "".join(f"long.wav,{t},{a * scale:.12g},{b * scale:.12g}\n" for t, a, b in PARTS)
    spans = [time for u in read(f"file,text,{names}\n{rows}") for time in u.span]
    assert spans == pytest.approx([time for _, a, b in PARTS for time in (a, b)])


@pytest.mark.parametrize(
    ("names", "rows", "expected"),
    [
        ("Anfang,Ende", ["0.5,1.5", "2,3"], "times under 'Anfang' and 'Ende'"),
        ("Anfang,Ende", ["0.5,1.5"], "times under 'Anfang' and 'Ende'"),
        ("début,fin", ["500,1500"], "times under 'début' and 'fin'"),
        ("start_frame,end_frame", ["5,15"], "times under 'start_frame' and 'end_frame'"),
        ("start,fin", ["0.5,1.5"], "times under 'fin'"),
        ("inicio,end", ["0.5,1.5"], "times under 'inicio'"),
        ("time", ["0:01", "0:02"], "times under 'time'"),
        ("when", ["0:01 - 0:02"], "times under 'when'"),
        ("end", ["1", "2"], "only an end"),
        ("start,end", ["0,1500", "1500,2250"], "cannot be seconds"),
        ("start,stop", ["0,1500", "1500,2250"], "cannot be seconds"),
        ("start_ms,duration", ["500,1000"], "the duration none"),
    ],
)
def test_a_column_of_times_is_never_passed_over_or_guessed(names, rows, expected):
    body = "".join(f"u{number},long.wav,{row}\n" for number, row in enumerate(rows))
    with pytest.raises(WerflowError, match=expected):
        read(f"id,file,{names}\n{body}")


def test_other_numbers_are_no_times():
    sheet = "file,down_votes,up_votes,snr,pitch,duration\nlong.wav,0,2,30.5,120.5,4.0\n"
    assert read(sheet)[0].span is None


def test_rows_with_only_a_start_run_to_the_next():
    spans = [u.span for u in read("file,start\nlong.wav,0\nlong.wav,2.5\nlong.wav,1\n")]
    assert spans == [(0, 1), (1, 2.5), (2.5, -1)]


def test_samples_are_counted_at_each_files_own_rate():
    soundfile.write("set/slow.wav", np.zeros(2 * RATE), 8000)
    rows = "ID,duration,wav,start,stop\na,1,long.wav,8000,24000\nb,2,slow.wav,8000,24000\n"
    assert [u.span for u in read(rows + "c,4,slow.wav,0,0")] == [(0.5, 1.5), (1, 3), (0, -1)]


def test_times_that_only_say_where_a_clip_was_cut_from():
    assert found(read("path,text,start,end\nlong.wav,red,612.5,616.5\n")) == [
        ("red", "set/long.wav", None)
    ]
    assert read("path,text,start,end\nlong.wav,red,612.5,613.5\n")[0].span == (612.5, 613.5)


def test_a_channel_goes_with_times():
    sides = read("wav,start,stop,channel\nlong.wav,0.5,1.5,A\nlong.wav,0.5,1.5,B\n")
    assert [u.audio for u in sides] == ["channel=0:set/long.wav", "channel=1:set/long.wav"]
    assert read("wav,channel\nlong.wav,4\n")[0].audio == "set/long.wav"


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        ("n/a;2", "'n/a' is no time"),
        ("1;nan", "'nan' is no time"),
        ("1,250;2,750", "'1,250' is no time"),
        (";2", "an end but no start"),
        ("2;1", "cannot run from 2 to 1"),
    ],
)
def test_bad_times(cells, expected):
    with pytest.raises(WerflowError, match=f"manifest:2: .*{expected}"):
        read(f"path;start;end\nlong.wav;{cells}\n")


def test_nemo():
    rows = [
        {"audio_filepath": "long.wav", "offset": a, "duration": b - a, "text": t}
        for t, a, b in PARTS
    ]
    assert found(read(lines(rows))) == found(read(json.dumps(rows, indent=2))) == SPANS
    whole = {"audio_filepath": "long.wav", "duration": 3.99, "text": "red", "speaker": 7}
    assert [(u.id, u.speaker, u.span) for u in read(lines([whole]))] == [("long", "7", None)]


def test_speechbrains_json():
    rows = {
        f"u{a}": {
            "wav": {"file": "{data_root}/long.wav", "start": int(a * RATE), "stop": int(b * RATE)},
            "words": t,
        }
        for t, a, b in PARTS
    }
    assert found(read(json.dumps(rows, indent=2))) == SPANS


def test_hugging_faces_json_lines_and_a_windows_path():
    row = {"audio": {"path": "set\\long.wav", "bytes": None}, "sentence": "red", "client_id": "c"}
    assert [(u.id, u.speaker, u.audio) for u in read(lines([row]))] == [
        ("long", "c", "set/long.wav")
    ]


@pytest.mark.parametrize(
    ("second", "expected"),
    [
        ('{"audio_filepath": "b.wav", "text": ', "2: not valid JSON"),
        ('{"audio_filepath": "b.wav"}', "2: 'b' has no text"),
        ('{"text": "b"}', "2: expected the path"),
        ("[1]", "2: expected an object"),
    ],
)
def test_bad_json_lines(second, expected):
    with pytest.raises(WerflowError, match=f"manifest:{expected}"):
        read('{"audio_filepath": "long.wav", "text": "a"}\n' + second)


RECORDING = {
    "id": "long",
    "sources": [{"type": "file", "channels": [0, 1], "source": "set/long.wav"}],
    "sampling_rate": RATE,
    "num_samples": 4 * RATE,
    "duration": 4.0,
}


def supervision(text, start, end, offset=0):
    return {
        "id": f"u{start}",
        "recording_id": "long",
        "channel": 1,
        "text": text,
        "speaker": "s",
        "start": start - offset,
        "duration": end - start,
    }


def cut(start, end, parts, **changes):
    return {
        "id": f"cut{start}",
        "start": start,
        "duration": end - start,
        "channel": 1,
        "supervisions": [supervision(*part, offset=start) for part in parts],
        "recording": RECORDING | changes,
        "type": "MonoCut",
    }


def test_lhotse():
    expected = [(text, f"channel=1:{path}", span) for text, path, span in SPANS]
    cuts = [cut(0, 1.5, PARTS[:1]), cut(1, 4, PARTS[1:])]
    assert found(read(lines(cuts), "set/cuts.jsonl.gz")) == expected
    supervisions = lines(supervision(*part) for part in PARTS)
    with pytest.raises(WerflowError, match="need their recordings beside them"):
        read(supervisions, "set/a_supervisions_dev.jsonl.gz")
    recordings = read(lines([RECORDING]), "set/a_recordings_dev.jsonl.gz")
    assert found(recordings) == [(None, "set/long.wav", None)]
    assert found(read(supervisions, "set/a_supervisions_dev.jsonl.gz")) == expected


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        (cut(0, 2, PARTS[:1], transforms=[{"name": "Speed"}]), "is transformed"),
        (cut(0, 2, [], sources=[{"type": "command", "source": "true"}]), "'command' is not read"),
        ({"id": "a", "tracks": [], "type": "MixedCut"}, "the cut is mixed"),
        (cut(0, 2, [], sources=3), "not as lhotse writes it"),
    ],
)
def test_what_lhotse_would_compute_is_refused(record, expected):
    with pytest.raises(WerflowError, match=f"manifest:1: .*{expected}"):
        read(lines([record]))


COMMON_VOICE = "client_id\tpath\tsentence\tup_votes\tsegment\n"


@pytest.mark.parametrize("others", ["", "c\tb.mp3\tred\t2\t\n"])
def test_a_tab_in_a_sentence_is_not_taken_for_an_empty_last_cell(others):
    with pytest.raises(WerflowError, match="manifest:2: this row has 6 cells, and the header 5"):
        read(f"{COMMON_VOICE}c\ta.mp3\tdark\tgreen\t2\t\n{others}")


@pytest.mark.parametrize("end", ["", "\t2", "\t2\t", "\t2\t\t"])
def test_rows_that_end_early_or_all_end_late(end):
    rows = f"{COMMON_VOICE}c\ta.mp3\tred{end}\nc\tb.mp3\tblue{end}\n"
    assert [u.text for u in read(rows)] == ["red", "blue"]


def test_a_workbook_is_named_as_binary():
    with pytest.raises(WerflowError, match=r"binary data, not text. Export it"):
        read("PK\3\4\x14\0\6\0")


def data_directory(**files):
    for name, text in files.items():
        Path("set", name.replace("_", ".")).write_text(text)
    return "set"


def test_a_data_directory_from_a_spreadsheet_with_a_channel_in_segments():
    folder = data_directory(
        wav_scp='"rec"\t"set/long.wav"\t\n',
        segments="a\trec\t0\t1.5\t1\nb\trec\t2\t3\t\n\t\t\n",
        text='a\t"well, ""no"""\nb "go" he said, "go"\n',
    )
    assert found(read_folder(folder)) == [
        ('well, "no"', "channel=1:set/long.wav", (0, 1.5)),
        ('"go" he said, "go"', "set/long.wav", (2, 3)),
    ]


def test_a_data_directory_saved_with_commas():
    with pytest.raises(WerflowError, match=r"wav.scp:1: expected an id and a path, with a space"):
        read_folder(data_directory(wav_scp="a,set/long.wav\n"))


@pytest.mark.parametrize("listing", ["wav_scp", "feats_scp", "utt2spk"])
def test_text_that_has_lost_lines(listing):
    folder = data_directory(text="a red\n", **{listing: "a x\nb x\n"})
    with pytest.raises(WerflowError, match=r"set/text: no line for utterance 'b'. Add one"):
        read_folder(folder, audio=listing == "wav_scp")
