"""The demo's clips that have one word which a small model's graph lacks."""

import werflow_runtime
from support import DEMO, ROOT, read_table

FEWEST_PHONES = 5


def unknown_words(export):
    """For each such clip, its path, the word, and that word's line in the demo's lexicon."""
    known, lexicon = read_table(export / "words.txt"), read_table(DEMO / "lexicon.txt")
    text, audio = (read_table(DEMO / "train" / name) for name in ("text", "wav.scp"))
    for key, sentence in text.items():
        unknown = [word for word in sentence.split() if word not in known]
        if len(unknown) == 1 and len(lexicon[unknown[0]].split()) >= FEWEST_PHONES:
            yield ROOT / audio[key], unknown[0], f"{unknown[0]} {lexicon[unknown[0]]}"


def share_of_new_words_found(export, with_phones=True):
    files, words, lines = zip(*unknown_words(export), strict=True)
    assert len(set(words)) >= 15
    model = werflow_runtime.load(export, lines if with_phones else words)
    transcripts = model.transcribe(files, times=True)
    found = [
        any(word.text == wanted and word.aligned and word.end > word.start for word in clip.words)
        for wanted, clip in zip(words, transcripts, strict=True)
    ]
    return sum(found) / len(found)
