"""Make resources/demo from three Debian packages: asterisk-core-sounds-en-wav (the audio),
asterisk-core-sounds-en (its transcripts) and pocketsphinx-en-us (CMUdict)."""

import argparse
import csv
import hashlib
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import soundfile

from werflow.common.errors import WerflowError
from werflow.common.files import read_lines, read_text, replacing, write_text

DEMO = Path("resources/demo")
SOUNDS = "usr/share/asterisk/sounds/en_US_f_Allison"
TRANSCRIPTS = "usr/share/doc/asterisk-core-sounds-en/core-sounds-en.txt.gz"
SOUNDS_TERMS = "usr/share/doc/asterisk-core-sounds-en/copyright"
CMUDICT = "usr/share/pocketsphinx/model/en-us/cmudict-en-us.dict"
CMUDICT_TERMS = "usr/share/doc/pocketsphinx-en-us/copyright"

SPEAKER = "allison"
MAX_SECONDS = 15
HELD_OUT_SHARE = 0.12
DIGITS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
RESPELLINGS = {
    "3d": "three d",
    "a.m.": "a m",
    "p.m.": "p m",
    "de-activated": "deactivated",
    "exclaimation": "exclamation",
    "fourtieth": "fortieth",
    "mail box": "mailbox",
    "re-enter": "reenter",
    "re-entered": "reentered",
    "re-record": "rerecord",
    "represenatives": "representatives",
    "touchtone": "touch tone",
    "un-indentified": "unidentified",
    "witheld": "withheld",
    "xray": "x ray",
}

Sentence = tuple[str, ...]


@dataclass(frozen=True)
class Prompt:
    utterance: str
    source: Path
    seconds: float
    sentences: tuple[Sentence, ...]
    written: str = ""

    @property
    def words(self) -> list[str]:
        return [word for sentence in self.sentences for word in sentence]


def normalise(text: str) -> tuple[Sentence, ...]:
    """The sentences spoken; none for a sound that is not speech, or where the reading is unsure.

    Brackets describe tones and silences, and `*`, `#` and long numbers have several readings.
    """
    text = re.sub(r" \[.\]$", "", text.lower())  # "dash [-]" shows the symbol that it names
    for written, spoken in RESPELLINGS.items():
        text = re.sub(rf"\b{re.escape(written)}(?!\w)", spoken, text)
    text = re.sub(r"(?<![\w.])\d(?!\w|\.\d)", lambda digit: DIGITS[int(digit[0])], text)
    if re.search(r"""[^a-z' .,:;!?"-]""", text):
        return ()
    sentences = (tuple(re.findall(r"[a-z']+", part)) for part in re.split(r"[.!?;]", text))
    return tuple(sentence for sentence in sentences if sentence)


def read_cmudict(path: Path) -> dict[str, list[str]]:
    lexicon: dict[str, list[str]] = {}
    for _, line in read_lines(path):
        word, phones = line.split(maxsplit=1)
        lexicon.setdefault(re.sub(r"\(\d+\)$", "", word), []).append(phones)
    return lexicon


def usable_prompts(root: Path, lexicon: dict[str, list[str]]) -> Iterator[Prompt]:
    for _, line in read_lines(root / TRANSCRIPTS):
        name, _, text = line.partition(": ")
        source = root / SOUNDS / f"{name}.wav"
        if not source.is_file():
            continue
        utterance = f"{SPEAKER}-{re.sub('[/_]', '-', name.lower())}"
        seconds, written = soundfile.info(source).duration, re.sub(r" \[.\]$", "", text).strip()
        prompt = Prompt(utterance, source, seconds, normalise(text), written)
        known = prompt.words and all(word in lexicon for word in prompt.words)
        if known and prompt.seconds <= MAX_SECONDS:
            yield prompt


def sentences_of(prompts: list[Prompt]) -> set[Sentence]:
    return {sentence for prompt in prompts for sentence in prompt.sentences}


def seconds_of(prompts: list[Prompt]) -> float:
    return sum(prompt.seconds for prompt in prompts)


def linked_groups(prompts: list[Prompt]) -> list[list[Prompt]]:
    """Prompts joined by shared sentences, in the order of a hash of each group's text."""
    groups: list[list[Prompt]] = []
    for prompt in prompts:
        linked = [group for group in groups if sentences_of(group) & set(prompt.sentences)]
        groups = [group for group in groups if group not in linked]
        groups.append([prompt, *(member for group in linked for member in group)])
    return sorted(
        groups,
        key=lambda group: hashlib.sha256(" ".join(min(sentences_of(group))).encode()).digest(),
    )


def split(prompts: list[Prompt]) -> dict[str, list[Prompt]]:
    """Hold a group out if there is room for it, and each of its words also stays in train."""
    sets: dict[str, list[Prompt]] = {"train": [], "dev": [], "test": []}
    room = HELD_OUT_SHARE * seconds_of(prompts)
    in_train = Counter(word for prompt in prompts for word in prompt.words)
    for group in linked_groups(prompts):
        words = Counter(word for prompt in group for word in prompt.words)
        shorter = min(sets["dev"], sets["test"], key=seconds_of)
        spare = all(in_train[word] > uses for word, uses in words.items())
        if spare and seconds_of(shorter + group) <= room:
            shorter.extend(group)
            in_train -= words
        else:
            sets["train"].extend(group)
    return sets


def write_audio(folder: Path, prompts: list[Prompt]) -> None:
    wanted = {folder / f"{prompt.utterance}.flac": prompt.source for prompt in prompts}
    for path, source in wanted.items():
        samples, rate = soundfile.read(source, dtype="int16")
        with replacing(path) as scratch:
            soundfile.write(scratch, samples, rate, "PCM_16", format="FLAC", compression_level=1)
    for stale in set(folder.glob(f"{SPEAKER}-*.flac")) - set(wanted):
        stale.unlink()


def write_set(folder: Path, prompts: list[Prompt]) -> None:
    texts = dict(sorted((prompt.utterance, " ".join(prompt.words)) for prompt in prompts))
    write_text(folder / "text", "".join(f"{utt} {text}\n" for utt, text in texts.items()))
    write_text(folder / "wav.scp", "".join(f"{utt} {DEMO}/audio/{utt}.flac\n" for utt in texts))
    write_text(folder / "utt2spk", "".join(f"{utt} {SPEAKER}\n" for utt in texts))


def write_sheet(path: Path, prompts: list[Prompt]) -> None:
    """The corpus as a user would have it: in one piece, with its text as it was published."""
    rows = sorted((f"audio/{each.utterance}.flac", SPEAKER, each.written) for each in prompts)
    with replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="") as stream:
        csv.writer(stream, lineterminator="\n").writerows([("file", "speaker", "text"), *rows])


def licence_text(path: Path, name: str) -> str:
    """The text of a licence in a Debian copyright file, which indents it and dots blank lines."""
    found = re.findall(rf"^License: {re.escape(name)}\n((?: .*\n)+)", read_text(path), re.M)
    if not found:
        raise WerflowError(f"{path}: no text of {name}. Check whether the licence has changed.")
    lines = (line[1:].rstrip() for line in found[-1].splitlines())
    return "".join("\n" if line == "." else f"{line}\n" for line in lines)


def write_licences(root: Path, folder: Path) -> None:
    write_text(
        folder / "LICENSE-audio",
        "The recordings and transcripts: Copyright 2003-2010 Allison Smith.\n\n"
        "Creative Commons Attribution-ShareAlike 3.0\n\n"
        + licence_text(root / SOUNDS_TERMS, "CC-BY-SA-3.0"),
    )
    write_text(
        folder / "LICENSE-lexicon",
        "Copyright 1995-2014 Carnegie Mellon University. All rights reserved.\n"
        "Copyright 2014-2015 Alpha Cephei Inc.\n\n" + licence_text(root / CMUDICT_TERMS, "BSD-2"),
    )


def make_demo(root: Path, folder: Path) -> None:
    for needed in (SOUNDS, TRANSCRIPTS, CMUDICT):
        if not (root / needed).exists():
            raise WerflowError(
                f"{root / needed} is missing. Install asterisk-core-sounds-en-wav, "
                "asterisk-core-sounds-en and pocketsphinx-en-us, or name the folder that "
                "they are unpacked in."
            )
    lexicon = read_cmudict(root / CMUDICT)
    prompts = list(usable_prompts(root, lexicon))
    if not prompts:
        raise WerflowError(f"{root / SOUNDS} has no prompts. Install asterisk-core-sounds-en-wav.")
    write_licences(root, folder)
    write_audio(folder / "audio", prompts)
    write_sheet(folder / "recordings.csv", prompts)
    vocabulary = sorted({word for prompt in prompts for word in prompt.words})
    entries = (f"{word} {phones}\n" for word in vocabulary for phones in lexicon[word])
    write_text(folder / "lexicon.txt", "".join(entries))
    for name, members in split(prompts).items():
        write_set(folder / name, members)
        words = sum(len(prompt.words) for prompt in members)
        print(f"{name}: {len(members)} prompts, {words} words, {seconds_of(members) / 60:.1f} min")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "root", nargs="?", type=Path, default=Path("/"), help="where the packages are (default: /)"
    )
    try:
        make_demo(parser.parse_args().root, Path(__file__).resolve().parents[1] / DEMO)
    except WerflowError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
