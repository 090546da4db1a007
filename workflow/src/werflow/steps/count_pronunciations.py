"""How the training speakers said each word, and whether they paused after it."""

from collections.abc import Iterator
from typing import Any

from werflow.files import write_json
from werflow.hmm.phones import Phones
from werflow.hmm.pronunciations import Counts, match
from werflow.kaldi.vectors import parse_vectors
from werflow.steps.task import Task


def _said(task: Task, chunk: dict[str, Any], phones: Phones) -> Iterator[tuple[str, str, bool]]:
    text, lexicon = chunk["transcripts"]["text"], chunk["transcripts"]["lexicon"]
    spelled = {word: [phones.spell(way) for way, _ in ways] for word, ways in lexicon.items()}
    unknown, (silence,) = [phones.spell([phones.unknown])], phones.spell([phones.silence])
    source = f"ark:{chunk['alignments']}"
    printed = task.kaldi.run(["ali-to-phones", task.inputs["model"], source, "ark,t:-"])
    for key, heard in parse_vectors(printed.encode(), source):
        words = text[key].split()
        chosen = match(heard.tolist(), [spelled.get(word, unknown) for word in words], silence)
        for word, (way, paused) in zip(words, chosen or (), strict=False):
            if word in lexicon:
                yield word, " ".join(lexicon[word][way][0]), paused


def run(task: Task) -> None:
    phones = Phones(**task.settings["phones"])
    counts: Counts = {}
    for chunk in task.inputs["chunks"]:
        for word, way, paused in _said(task, chunk, phones):
            pair = counts.setdefault(word, {}).setdefault(way, [0, 0])
            pair[0] += 1
            pair[1] += paused
    write_json(task.outputs["counts"], counts)
