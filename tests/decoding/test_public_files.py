"""The alignments folder, the joined lattices and the lang folder, against Kaldi's own tools."""

import csv

import pytest
from praatio import textgrid

from werflow.alignment.folder import write_alignments
from werflow.alignment.results import AlignedChunk
from werflow.common.errors import WerflowError
from werflow.config.recognition import Decode
from werflow.corpus.lexicon import read_lexicon
from werflow.decoding.lattices import join_lattices
from werflow.decoding.paths import best_paths
from werflow.decoding.search import decode_features
from werflow.hmm.alignment import align_features
from werflow.kaldi.ark import read_ark, write_ark
from werflow.kaldi.vectors import read_symbols
from werflow.lang.folder import LangFiles, write_lang
from werflow_runtime.segments import Segment, Word
from werflow_runtime.textgrid import textgrid as textgrid_text

pytestmark = pytest.mark.xdist_group("mono")


def aligned(kaldi, mono, changes=None, segments=None, **options):
    text = mono.transcripts.text | (changes or {})
    transcripts, made = mono.transcripts.model_copy(update={"text": text}), kaldi.scratch / "ali"
    align_features(kaldi, mono.phones, transcripts, mono.tree, mono.model, mono.features, made)
    whole = {key: Segment(key, "one", recording_seconds=end) for key, end in mono.seconds.items()}
    chunks, folder = [AlignedChunk(made, transcripts, mono.features)], kaldi.scratch / "out"
    placed = (whole | (segments or {})).values()
    failed = write_alignments(kaldi, mono.phones, mono.model, chunks, placed, folder, **options)
    return folder, failed


def tiers(path):
    grid = textgrid.openTextgrid(str(path), includeEmptyIntervals=True)
    return {tier.name: [tuple(entry) for entry in tier.entries] for tier in grid.tiers}


def ctm(text):
    return [(r[0], float(r[2]), float(r[3]), r[4]) for r in map(str.split, text.splitlines())]


@pytest.mark.parametrize("shift", [0.01, 0.005])
def test_phone_times_are_kaldis_and_words_are_made_of_their_phones(kaldi, mono, shift):
    folder, failed = aligned(kaldi, mono, frame_shift=shift)
    assert not failed
    options = ["--ctm-output", f"--frame-shift={shift}"]
    printed = kaldi.run(["ali-to-phones", *options, mono.model, f"ark:{kaldi.scratch}/ali", "-"])
    symbols = [symbol.partition("_")[0] for symbol in mono.phones.symbols()]
    theirs = [(*row[:3], symbols[int(row[3])]) for row in ctm(printed) if row[3] != "1"]
    assert ctm((folder / "phones.ctm").read_text()) == sorted(theirs)
    for key, text in mono.transcripts.text.items():
        grid = tiers(folder / f"{key}.TextGrid")
        assert [label for _, _, label in grid["words"] if label] == text.split()
        for start, end, word in filter(lambda entry: entry[2], grid["words"]):
            inside = tuple(phone for a, b, phone in grid["phones"] if start <= a and b <= end)
            assert inside in [way.phones for way in mono.transcripts.lexicon[word]]
        for tier in grid.values():
            assert [0, *(b for _, b, _ in tier)] == [*(a for a, _, _ in tier), mono.seconds[key]]


def test_segments_share_their_recordings_time_and_each_speaker_has_tiers(kaldi, mono):
    def turn(key, speaker, start):
        span = start, start + mono.seconds[key]
        return Segment(key, speaker, span=span, recording="../talk", recording_seconds=3600)

    first, second, *_ = mono.transcripts.text
    segments = {
        first: turn(first, "ann", 9),
        second: turn(second, "bo", 3540),
    }
    folder, _ = aligned(kaldi, mono, segments=segments)
    grid = tiers(folder / "..%2Ftalk.TextGrid")
    assert list(grid) == ["ann - words", "ann - phones", "bo - words", "bo - phones"]
    said = [entry for entry in grid["bo - words"] if entry[2]]
    assert 3540 <= said[0][0] < said[-1][1] <= segments[second].end
    rows = [row for row in ctm((folder / "words.ctm").read_text()) if row[0] == "../talk"]
    assert [(row[1], row[3]) for row in rows[-len(said) :]] == [(a, w) for a, _, w in said]


def test_the_worst_fits_come_first_and_an_oov_keeps_its_spelling(kaldi, mono):
    text = mono.transcripts.text
    odd, endless, short, *_ = sorted(text, key=lambda key: -mono.seconds[key])
    changes = {
        odd: " ".join(['=Zoë"s', *text[odd].split()[1:]]),
        endless: f"{text[endless]} " * 40,
        short: " ".join(text[short].split()[:3]),
    }
    folder, failed = aligned(kaldi, mono, changes)
    rows = list(csv.DictReader((folder / "quality.csv").read_text().splitlines()))
    assert failed == [endless]
    assert not (folder / f"{endless}.TextGrid").exists()
    assert [row["utterance"] for row in rows if row["problem"]] == [rows[0]["utterance"]] == failed
    assert {row["utterance"] for row in rows[1:3]} >= {short}
    assert len(rows) == len(text)
    assert [row["oov"] for row in rows if row["oov"]] == ["'=Zoë\"s"]
    assert '=Zoë"s' in [label for _, _, label in tiers(folder / f"{odd}.TextGrid")["words"]]


def test_it_is_an_error_if_nothing_aligns(kaldi, mono):
    with pytest.raises(WerflowError, match="no utterance could be aligned"):
        aligned(kaldi, mono, {key: f"{text} " * 20 for key, text in mono.transcripts.text.items()})


def test_overlaps_slivers_and_overhangs_are_kept_from_praat(tmp_path):
    rough = [(0.5, 1.2, "a"), (1, 2, "b"), (2, 2.00001, "c"), (2.5, 3.2, "d")]
    words = [Word(text, start, end) for start, end, text in rough]
    (tmp_path / "grid").write_text(textgrid_text({"words": words}, 3))
    assert tiers(tmp_path / "grid") == {
        "words": [(0, 0.5, ""), (0.5, 1.2, "a"), (1.2, 2, "b"), (2, 2.5, ""), (2.5, 3, "d")]
    }


def test_kaldi_reads_the_joined_lattices_with_the_lang_folder(kaldi, mono, mono_graph):
    folder, lexicon = kaldi.scratch, mono.transcripts.lexicon
    some, chunks = list(read_ark(mono.features))[:6], [folder / "odd", folder / "even"]
    for chunk, members in zip(chunks, (some[1::2], some[::2]), strict=True):
        write_ark(folder / "in", members)
        decode_features(kaldi, Decode(), mono.model, mono_graph, folder / "in", chunk)
    for name, order in (("a.gz", chunks), ("b.gz", chunks[::-1])):
        join_lattices(kaldi, order, folder / name)
    assert (folder / "a.gz").read_bytes() == (folder / "b.gz").read_bytes()
    lang = LangFiles(*(folder / f"lang.{name}" for name in LangFiles._fields))
    write_lang(mono.phones, lexicon, mono_graph.with_name("words"), mono.model, mono.tree, lang)

    def read(*before):
        source = ["lattice-copy", f"ark:gunzip -c {folder}/a.gz |", "ark:-"]
        best = ["lattice-best-path", "--acoustic-scale=0.1", "ark:-", "ark,t:-"]
        return [line.split() for line in kaldi.run(source, *before, best).splitlines()]

    words, phones = read_symbols(lang.words), read_symbols(lang.phones)
    (separate,) = best_paths(kaldi, chunks, [(10, 0)])
    assert len(separate) == len(some)
    assert [(key, list(map(int, ids))) for key, *ids in read()] == sorted(separate.items())
    key, *ids = read(["lattice-to-phone-lattice", lang.model, "ark:-", "ark:-"])[0]
    first = next(phones[int(n)] for n in ids if phones[int(n)] != "SIL")
    ways = read_lexicon(lang.lexicon).lookup(words[separate[key][0]])
    assert first in {way[0] + ("_B" if way[1:] else "_S") for way in ways}
