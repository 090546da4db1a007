"""TIMIT phone recognition, with the sets and the phone folding of Kaldi's recipe."""

import re
from collections.abc import Iterator
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.common.files import read_lines, write_text
from werflow.tools.recipes.folders import children, find_root, write_sets
from werflow_runtime.segments import Segment

MAKES = ("data", "lexicon.txt", "phones.48-39.map")

_DEV = """
fadg0 faks0 fcal1 fcmh0 fdac1 fdms0 fdrw0 fedw0 fgjd0 fjem0 fjmg0 fjsj0 fkms0 fmah0 fmml0 fnmr0
frew0 fsem0 majc0 mbdg0 mbns0 mbwm0 mcsh0 mdlf0 mdls0 mdvc0 mers0 mgjf0 mglb0 mgwt0 mjar0 mjfc0
mjsw0 mmdb1 mmdm2 mmjr0 mmwh0 mpdf0 mrcs0 mreb0 mrjm4 mrjr0 mroa0 mrtk0 mrws1 mtaa0 mtdt0 mteb0
mthc0 mwjg0
"""
_CORE_TEST = """
fdhc0 felc0 fjlm0 fmgd0 fmld0 fnlp0 fpas0 fpkt0 mbpm0 mcmj0 mdab0 mgrt0 mjdh0 mjln0 mjmp0 mklt0
mlll0 mlnt0 mnjm0 mpam0 mtas1 mtls0 mwbt0 mwew0
"""
_TRAINED = """
aa ae ah ao aw ax ay b ch cl d dh dx eh el en epi er ey f g hh ih ix iy jh k l m n ng ow oy p r s
sh sil t th uh uw v vcl w y z zh
"""
SPEAKERS = {"dev": _DEV.split(), "test": _CORE_TEST.split()}
PHONES = _TRAINED.split()
DROPPED = "q"
TO_48 = {
    **dict.fromkeys(["bcl", "dcl", "gcl"], "vcl"),
    **dict.fromkeys(["kcl", "pcl", "tcl"], "cl"),
    **dict.fromkeys(["h#", "pau"], "sil"),
    "ax-h": "ax",
    "axr": "er",
    "em": "m",
    "eng": "ng",
    "hv": "hh",
    "nx": "n",
    "ux": "uw",
}
TO_39 = {
    **dict.fromkeys(["cl", "vcl", "epi"], "sil"),
    "ao": "aa",
    "ax": "ah",
    "el": "l",
    "en": "n",
    "ix": "ih",
    "zh": "sh",
}


def _phones(path: Path) -> Iterator[str]:
    for number, line in read_lines(path):
        if (fields := line.split()) and fields[-1] != DROPPED:
            if len(fields) != 3 or (phone := TO_48.get(fields[2], fields[2])) not in PHONES:
                raise WerflowError(f"{path}:{number}: expected a start, an end and a TIMIT phone.")
            yield phone


def _utterances(part: Path) -> Iterator[Segment]:
    for region in children(part).values():
        for speaker, folder in children(region).items():
            files = children(folder)
            for name, path in files.items():
                # Everyone reads the two `sa` sentences, so they would flatter the result.
                if match := re.fullmatch(r"(s[ix]\d+)\.phn", name):
                    if not (audio := files.get(f"{match[1]}.wav")):
                        raise WerflowError(f"{path} has no .wav beside it. Use a complete copy.")
                    text = " ".join(_phones(path))
                    yield Segment(f"{speaker}_{match[1]}", speaker, text, str(audio))


def prepare(source: Path, folder: Path) -> None:
    """Write TIMIT's sets, lexicon and phone map into `folder`.

    The audio stays where it is. If that is inside `folder`, it is named from there.
    """
    parts = children(find_root(source, ["train", "test"], "TIMIT"))
    held_out = list(_utterances(parts["test"]))
    sets = {"train": list(_utterances(parts["train"]))}
    sets |= {name: [u for u in held_out if u.speaker in names] for name, names in SPEAKERS.items()}
    for utterance in (utterance for utterances in sets.values() for utterance in utterances):
        utterance.audio = str(utterance.audio).removeprefix(f"{folder}/")
    write_sets(folder, sets)
    write_text(folder / "lexicon.txt", "".join(f"{phone} {phone}\n" for phone in PHONES))
    write_text(folder / "phones.48-39.map", "".join(f"{a} {b}\n" for a, b in TO_39.items()))
