"""Our Kneser-Ney trigram against OpenGrm's, by dev's perplexity.

    python benchmarks/perplexity.py TEXT LEXICON DEV

OpenGrm's programs (`ngram` on conda-forge) must be on the PATH. Both sides get the same words:
one that the lexicon or the text lacks is UNK, which is then counted like any other. Each side
scores dev with its own code.
"""

import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from common import cpu_seconds, judge

from werflow.common.errors import Problems
from werflow.corpus.datasets import read_dataset
from werflow.corpus.lexicon import read_lexicon
from werflow.corpus.normalise import Normaliser
from werflow.kaldi.vectors import write_symbols
from werflow.lang import perplexity, text_lm

OPENGRM = """
farcompilestrings --fst_type=compact --symbols=words text text.far
ngramcount --order=3 --require_symbols=false text.far | ngrammake --method=kneser_ney --bins=3 > lm
fstsymbols --isymbols=words --osymbols=words lm lm.fst
farcompilestrings --symbols=words --keep_symbols dev dev.far
ngramperplexity lm.fst dev.far
"""


def main(text: str, lexicon: str, dev: str) -> bool:
    lower, listed = Normaliser(None), read_lexicon(lexicon)
    known = {word for word in text_lm.count_words(Path(text), lower) if listed.lookup(word)}
    sentences = {
        "text": text_lm.read_sentences(Path(text), lower),
        "dev": (lower(u.text or "").split() for u in read_dataset(dev, Problems())),
    }
    with tempfile.TemporaryDirectory() as place:
        folder, words = Path(place), [*sorted(known), "UNK"]
        write_symbols(folder / "words", ["<eps>", *words])
        for name, some in sentences.items():
            with open(folder / name, "w", encoding="utf-8") as stream:
                stream.writelines(
                    " ".join(w if w in known else "UNK" for w in s) + "\n" for s in some
                )
        started, said = time.process_time(), list(text_lm.read_sentences(folder / "dev", str))
        made = text_lm.interpolate(
            text_lm.read_sentences(folder / "text", str), said[:1], [], words, 3, 0
        )
        text_lm.save(made.model, folder / "ours")
        print(f"{len(words)} words; ours took {time.process_time() - started:.0f} s of CPU")
        ours = perplexity.measure(folder / "ours", {"dev": said})["dev"].perplexity
        printed = subprocess.check_output(["bash", "-ec", OPENGRM], cwd=folder, text=True)
    theirs = float(re.findall(r"perplexity = (\S+)", printed)[0])
    print(f"{printed}OpenGrm took {cpu_seconds():.0f} s of CPU. Ours: {ours:.2f}")
    return judge("difference", 100 * abs(ours / theirs - 1), 2, "%")


if __name__ == "__main__":
    sys.exit(__doc__ if len(sys.argv) != 4 else not main(*sys.argv[1:]))
