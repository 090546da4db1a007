"""ELAN's annotation format (EAF) as an XML tree, and the media that a file links."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, NoReturn
from urllib.parse import unquote
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from werflow.common.errors import WerflowError
from werflow.common.files import nfc
from werflow.corpus.audio import AUDIO_ENDINGS, is_command

BROKEN_EAF = "ELAN file"
"""The kind of the errors about one."""


def is_eaf(path: str | Path) -> bool:
    return str(path).lower().endswith(".eaf")


def refuse(path: Path, cause: str) -> NoReturn:
    raise WerflowError(f"{path}: {cause}", kind=BROKEN_EAF) from None


def parse_eaf(path: Path) -> Element:
    """An element that holds a file's `ANNOTATION_DOCUMENT`, and any comments around that.

    Names keep their prefixes. Parsing stops at an entity, so none is expanded or fetched.
    """

    def refuse_entity(name: str, *_: object) -> NoReturn:
        refuse(path, f"it has the XML entity {name!r}, which ELAN never writes. Write it out.")

    builder, parser = TreeBuilder(insert_comments=True, insert_pis=True), expat.ParserCreate()
    file = builder.start("file", {})
    parser.StartElementHandler, parser.EndElementHandler = builder.start, builder.end
    parser.CharacterDataHandler, parser.CommentHandler = builder.data, builder.comment
    parser.ProcessingInstructionHandler = builder.pi
    parser.EntityDeclHandler = parser.SkippedEntityHandler = refuse_entity
    try:
        parser.Parse(path.read_bytes(), True)
    except (expat.ExpatError, LookupError, ValueError) as error:
        refuse(path, f"not an ELAN file, or a damaged one ({error}). Save it from ELAN again.")
    except OSError as error:
        refuse(path, f"cannot be read ({error.strerror}).")
    for part in ("", "/HEADER", "/TIME_ORDER"):
        if file.find(name := f"ANNOTATION_DOCUMENT{part}") is None:
            refuse(path, f"not an ELAN file, since it has no {name}.")
    if (units := file.findall("*/HEADER")[0].get("TIME_UNITS")) not in (None, "milliseconds"):
        refuse(path, f"its times are in {units}, and only milliseconds are read.")
    return file


def milliseconds(element: Element, attribute: str, path: Path) -> int | None:
    """An attribute that holds a time, if the element has it."""
    if (value := element.get(attribute)) is None:
        return None
    if not re.fullmatch(r"[+-]?[0-9]{1,18}", value.strip()):
        refuse(path, f"the {attribute} {value!r} is not a whole number of milliseconds.")
    return int(value)


class Media(NamedTuple):
    """The recording that an ELAN file annotates."""

    path: Path | None
    """None if it is not found."""
    origin: int
    """The time in the recording, in milliseconds, that the annotations count from."""
    link: Element
    """Its `MEDIA_DESCRIPTOR`."""


def url_path(url: str) -> str:
    r"""The path in a URL of ELAN's, which are mostly not percent-encoded.

    >>> url_path("file:/../my media\\a.wav"), url_path("file:///home/a.wav")
    ('../my media/a.wav', '/home/a.wav')
    """
    return re.sub(r"^file:(?:/*(?=\.\.?/)|//(?=/))?", "", url.replace("\\", "/"))


def _existing(path: Path) -> Path | None:
    """The file at this path, whose name may be typed in another case or Unicode form."""
    with suppress(OSError, ValueError):
        names = [path.name] if path.is_file() else sorted(os.listdir(path.parent))
        for name in (name for name in names if nfc(name).lower() == nfc(path.name).lower()):
            if (path.parent / name).is_file() and not is_command(name):
                return path.parent / name
    return None


def linked_file(link: Element, eaf: Path) -> Path | None:
    """The file of a `MEDIA_DESCRIPTOR`: by its relative URL, or beside `eaf`, or by its full URL.

    The full URL comes last, since it is usually that of another computer.
    """
    relative, full = (url_path(link.get(key, "")) for key in ("RELATIVE_MEDIA_URL", "MEDIA_URL"))
    urls = filter(None, (relative, os.path.basename(relative), os.path.basename(full), full))
    folders = dict.fromkeys(
        [eaf.parent, eaf.resolve().parent] if eaf.is_symlink() else [eaf.parent]
    )
    paths = (folder / name for url in urls for folder in folders for name in (url, unquote(url)))
    return next(filter(None, map(_existing, dict.fromkeys(paths))), None)


def media_links(file: Element) -> list[Element]:
    """A file's `MEDIA_DESCRIPTOR`s: WAV files first, then other audio, then video."""

    def rank(link: Element) -> tuple[bool, bool]:
        is_wav = link.get("MEDIA_URL", "").lower().endswith(".wav")
        return not is_wav, not link.get("MIME_TYPE", "").startswith("audio")

    return sorted(file.iterfind("*/HEADER/MEDIA_DESCRIPTOR"), key=rank)


def _candidates(file: Element, eaf: Path) -> Iterator[tuple[Path | None, Element]]:
    """The recordings that a file may mean, the likeliest first, each with its link."""
    links = media_links(file) or [Element("MEDIA_DESCRIPTOR")]
    yield from ((linked_file(link, eaf), link) for link in links)
    for ending in AUDIO_ENDINGS:  # the two were renamed together, or the recording was converted
        alike = [link for link in links if link.get("MEDIA_URL", "").lower().endswith(ending)]
        yield _existing(eaf.with_suffix(ending)), (alike or links)[0]


def find_media(file: Element, eaf: Path) -> Media:
    """The first linked recording that is found, or else one that has the name of `eaf`."""
    missing = None, next(iter(media_links(file)), Element("MEDIA_DESCRIPTOR"))
    path, link = next((pair for pair in _candidates(file, eaf) if pair[0]), missing)
    return Media(path, milliseconds(link, "TIME_ORIGIN", eaf) or 0, link)


def media_files(eaf: Path) -> list[Path]:
    """The recording that an ELAN file annotates, then all that it links. Raises if it has none."""
    file = parse_eaf(eaf)
    links = media_links(file)
    if not (recording := find_media(file, eaf).path):
        url = links[0].get("RELATIVE_MEDIA_URL") or links[0].get("MEDIA_URL") if links else ""
        cause = f"its recording, {url}, is not found" if url else "it links no recording"
        refuse(eaf, f"{cause}. Put that beside it, or link it in ELAN (Edit > Linked Files).")
    return [recording, *filter(None, (linked_file(link, eaf) for link in links))]
