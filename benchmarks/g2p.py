"""G2P's error rates on a tenth of a lexicon's words, having learnt from the rest.

    python benchmarks/g2p.py cmudict.dict [--dev]

Stress is learnt, and not counted. A word is judged against the nearest of its pronunciations.
`--dev` is for choosing settings: it leaves that tenth alone, and tests on another.
"""

import argparse
import random
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from common import judge

from werflow.corpus.lexicon import Lexicon, read_lexicon
from werflow.lang.g2p import G2p
from werflow.scoring.errors import Counts, count


def unstressed(phones: Sequence[str]) -> list[str]:
    return [phone.rstrip("012") for phone in phones]


def main() -> bool:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("lexicon")
    parser.add_argument("--dev", action="store_true")
    given = parser.parse_args()
    entries = read_lexicon(given.lexicon).entries
    words, tenth = random.Random(0).sample(sorted(entries), len(entries)), len(entries) // 10
    words = words[tenth:] if given.dev else words
    model = G2p.learn(Lexicon({word: entries[word] for word in words[tenth:]}))
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "g2p.npz"))
        print(f"learnt in {time.process_time():.0f} s of CPU: {path.stat().st_size / 1e6:.1f} MB")
        model = G2p.load(path)
    started, guesses = time.process_time(), model.guess(words[:tenth])
    print(f"{tenth} words in {time.process_time() - started:.1f} s of CPU")
    counts = []
    for word in words[:tenth]:
        said = unstressed(guesses[word][0].phones) if word in guesses else []
        tried = (count(unstressed(way), said) for way in entries[word])
        counts.append(min(tried, key=lambda each: each.errors))
    print(f"word error rate: {100 * sum(each.errors > 0 for each in counts) / tenth:.1f}%")
    return judge("phone error rate", sum(counts, Counts()).rate, 8, "%")


if __name__ == "__main__":
    sys.exit(not main())
