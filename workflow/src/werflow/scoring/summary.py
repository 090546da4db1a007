"""A scored set as a whole: totals, speakers, and alignments in Kaldi's wer_details/per_utt form."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from rich.cells import cell_len

from werflow.common.errors import WerflowError
from werflow.common.files import read_lines
from werflow.scoring.bootstrap import interval
from werflow.scoring.errors import Counts, Pair, align, count

Transcripts = Mapping[str, Sequence[str]]

GAP = "***"
_ROWS = ("ref", "hyp", "op", "#csid")
_OPERATIONS = ("C", "S", "I", "D")


def summarise(
    references: Transcripts, hypotheses: Transcripts, speakers: Mapping[str, str]
) -> dict[str, Any]:
    """Totals, their 95% interval and a row per speaker, ready for JSON.

    Every reference is scored, as all deletions if it has no hypothesis. An utterance with no
    speaker is its own.
    """
    counts = {utt: count(words, hypotheses.get(utt, ())) for utt, words in references.items()}
    by_speaker: dict[str, dict[str, Counts]] = {}
    for utt, one in counts.items():
        by_speaker.setdefault(speakers.get(utt, utt), {})[utt] = one
    return {
        **_totals(counts, hypotheses),
        "interval": list(interval(list(counts.values()))),
        "speakers": [
            {"speaker": speaker, **_totals(by_speaker[speaker], hypotheses)}
            for speaker in sorted(by_speaker)
        ],
    }


def _totals(counts: dict[str, Counts], hypotheses: Transcripts) -> dict[str, float]:
    total = sum(counts.values(), Counts())
    return {
        "wer": total.rate,
        "errors": total.errors,
        **asdict(total),
        "utterances": len(counts),
        "sentence_errors": sum(one.errors > 0 for one in counts.values()),
        "missing": sum(utt not in hypotheses for utt in counts),
    }


def alignment_text(references: Transcripts, hypotheses: Transcripts) -> str:
    """Four lines for each reference, sorted by utterance.

    >>> print(alignment_text({"u": ["press", "one"]}, {"u": ["press", "one", "now"]}), end="")
    u ref  press  one  ***
    u hyp  press  one  now
    u op     C     C    I
    u #csid 2 0 1 0
    """
    return "".join(
        f"{utt} {row}\n"
        for utt in sorted(references)
        for row in _rows(align(references[utt], hypotheses.get(utt, ())))
    )


def _rows(pairs: list[Pair]) -> Iterator[str]:
    operations = [_operation(*pair) for pair in pairs]
    columns = [
        _centred([ref or GAP, hyp or GAP, operation])
        for (ref, hyp), operation in zip(pairs, operations, strict=True)
    ]
    for index, label in enumerate(_ROWS[:3]):
        yield "  ".join([f"{label:3}", *(column[index] for column in columns)]).rstrip(" ")
    yield " ".join([_ROWS[3], *(str(operations.count(kind)) for kind in _OPERATIONS)])


def _operation(ref: str | None, hyp: str | None) -> str:
    if ref is None:
        return "I"
    if hyp is None:
        return "D"
    return "C" if ref == hyp else "S"


def _centred(cells: list[str]) -> list[str]:
    widths = [cell_len(cell) for cell in cells]
    spare = [max(widths) - width for width in widths]
    return [
        " " * (n // 2) + cell + " " * (n - n // 2) for cell, n in zip(cells, spare, strict=True)
    ]


def read_alignments(path: str | Path) -> dict[str, list[Pair]]:
    """Read what `alignment_text` wrote. The op line tells a gap from a word spelt like one."""
    # Only the ASCII space separates: a word may hold a no-break space.
    lines = [[field for field in line.split(" ") if field] for _, line in read_lines(path)]
    alignments = {}
    for start in range(0, len(lines), len(_ROWS)):
        block = lines[start : start + len(_ROWS)]
        if not _well_formed(block):
            raise WerflowError(
                f"{path}:{start + 1}: expected one utterance's ref, hyp, op and #csid lines, "
                "with a column for each word. Delete the file and score again."
            )
        columns = zip(*(line[2:] for line in block[:3]), strict=True)
        alignments[block[0][0]] = [
            (None if operation == "I" else ref, None if operation == "D" else hyp)
            for ref, hyp, operation in columns
        ]
    return alignments


def _well_formed(block: list[list[str]]) -> bool:
    return (
        [line[:2] for line in block] == [[*block[0][:1], label] for label in _ROWS]
        and len(block[0]) == len(block[1]) == len(block[2])
        and set(block[2][2:]) <= set(_OPERATIONS)
    )
