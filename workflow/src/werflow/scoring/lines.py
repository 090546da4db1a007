"""Plain lines, which are Kaldi's `id words` or just words. Only the files can show which."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import nfc, read_lines
from werflow.common.tables import read_list
from werflow.scoring.entries import TextEntry, Texts

MANY = 30  # lines; so many sentences hardly ever all start differently
_LIKE_AN_ID = re.compile(r".*(\d|\w[_/.]\w).*|[a-hj-z]")
_HEADER = re.compile(r"(utt(erance)?_?)?(id)?\s+(text|words|transcript(ion)?|sentence)\s*", re.I)
_SENTENCE_END = tuple('.!?…"”')


@dataclass(frozen=True)
class PlainLines:
    """A text file that is in no format that shows by itself."""

    path: Path
    name: str
    """The recording that it would be the transcript of."""

    @cached_property
    def with_ids(self) -> Texts:
        """The file as Kaldi's `text`."""
        lines = [(number, line) for number, line in read_list(self.path) if line.strip()]
        entries = []
        for number, line in lines[1:] if lines and _HEADER.fullmatch(lines[0][1]) else lines:
            key, *text = nfc(line).split(None, 1)
            entries.append(TextEntry(f"{self.path}:{number}", "".join(text), key, key))
        return Texts(self.path, entries)

    @cached_property
    def without_ids(self) -> Texts:
        """The file as running text. A blank line stays, as a system may have heard nothing."""
        lines = list(read_lines(self.path)) or [(1, "")]
        entries = [TextEntry(f"{self.path}:{number}", line, self.name) for number, line in lines]
        return Texts(self.path, entries, unnamed=True)

    @cached_property
    def first_fields(self) -> list[str]:
        return [entry.id for entry in self.with_ids.entries]

    @cached_property
    def id_like(self) -> float:
        """The share of first fields that are no ordinary words, or that a tab sets apart."""
        lines = [line for _, line in read_lines(self.path) if line.strip()]
        if lines and all(re.match(r"\S+\t", line) for line in lines):
            return 1
        return sum(bool(_LIKE_AN_ID.fullmatch(key)) for key in self.first_fields) / (
            len(lines) or 1
        )

    @property
    def numbered(self) -> bool:
        """Whether every first field mixes letters and digits, as ids do and words do not."""
        return all(re.search(r"\d", key) and re.match(r"[^\W\d]", key) for key in self.first_fields)

    def check_columns(self) -> None:
        """Raise if it is a table that has more than an id and a text, or has them the other way."""
        rows = [line.strip().split("\t") for _, line in read_lines(self.path) if line.strip()]
        if len({len(row) for row in rows}) == 1 and len(rows[0]) > 1:
            for row in (row for row in rows if " " in ("".join(row) if row[2:] else row[0])):
                raise WerflowError(
                    f"{self.path}: it has {len(row)} columns and no header. Add a first line that "
                    "names them, with id and text among them."
                )

    def check_title(self, names: Collection[str]) -> None:
        """Raise if its first line alone has no id, and is none of the utterances `names`."""
        first, *others = self.first_fields or [""]
        like_ids = others[1:] and all(map(_LIKE_AN_ID.fullmatch, others[1:]))
        if like_ids and first not in names and not _LIKE_AN_ID.fullmatch(first):
            raise WerflowError(
                f"{self.with_ids.entries[0].place}: {first!r} is not like the other lines' ids. "
                "If this line is a title, remove it. If not, add --ids."
            )

    def starts_with(self, names: Collection[str]) -> bool:
        """Whether most lines start with one of these names, or most names start a line."""
        shared = set(self.first_fields).intersection(names)
        return 2 * len(shared) > min(len(self.first_fields), len(names))


def _reads_as_prose(lines: PlainLines) -> bool:
    """Whether first fields repeat, or are words elsewhere, or open sentences."""
    firsts, texts = lines.first_fields, [entry.text for entry in lines.with_ids.entries]
    words = set(" ".join(texts).casefold().split())
    sentences = sum(
        first.istitle() and not text[:1].isupper() and f"{first}{text}".endswith(_SENTENCE_END)
        for first, text in zip(firsts, map(str.strip, texts), strict=True)
    )
    repeats = len(set(firsts)) < len(firsts) or any(first.casefold() in words for first in firsts)
    return repeats or 2 * sentences >= len(firsts)


def reference_has_ids(
    reference: PlainLines, named: Collection[str], plain: Sequence[PlainLines]
) -> bool:
    """Whether a reference's lines start with ids. If the files do not show it, this raises.

    `named` has the ids in those of the systems' files that are sure to have some, and `plain` has
    the other systems' files.
    """
    firsts = reference.first_fields
    if reference.path.name == "text" or reference.starts_with(named) or reference.id_like > 0.6:
        return True
    if not any(lines.starts_with(firsts) for lines in plain):
        return False
    distinct = len(set(firsts)) == len(firsts)
    if distinct and len(firsts) >= (MANY // 3 if firsts == sorted(firsts) else MANY):
        return True
    if reference.id_like < 0.3 and _reads_as_prose(reference):
        return False
    raise WerflowError(
        f"{reference.path}: the first word of each line, such as {firsts[0]!r}, may be an id or a "
        "spoken word. Say which, with --ids or --no-ids."
    )
