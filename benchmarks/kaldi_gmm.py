"""The rival of our GMM stages: Kaldi's mini_librispeech recipe, from audio to SAT alignments.

    python benchmarks/kaldi_gmm.py KALDI_CHECKOUT TRAIN DEV LEXICON ARPA WORK_FOLDER JOBS

Prints the time of those stages, then dev's WER under ARPA at the best of Kaldi's weights. As in
the recipe, the monophones train on the shortest quarter of the utterances. Its pronunciation
probabilities are left out, as they are by default here.
"""

import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np
import soundfile
from common import bash

from werflow.common.errors import Problems
from werflow.common.files import write_text
from werflow.corpus import audio
from werflow.corpus.arpa import read_ngrams
from werflow.corpus.datadir import write_table
from werflow.corpus.datasets import read_dataset
from werflow.corpus.lexicon import read_lexicon
from werflow.kaldi import install
from werflow.kaldi.programs import Kaldi
from werflow.lang.grammar import compile_lm
from werflow_runtime.audio import read_samples

RATE = 16000
PREPARE = """
for s in data/train data/dev; do utils/utt2spk_to_spk2utt.pl $s/utt2spk > $s/spk2utt; done
utils/prepare_lang.sh data/dict '<UNK>' data/local data/lang
"""
TRAIN = """
steps/make_mfcc.sh --nj $JOBS data/train; steps/compute_cmvn_stats.sh data/train
utils/subset_data_dir.sh --shortest data/train $(($(wc -l < data/train/text) / 4)) data/short
steps/train_mono.sh --boost-silence 1.25 --nj $JOBS data/short data/lang exp/mono
steps/align_si.sh --boost-silence 1.25 --nj $JOBS data/train data/lang exp/mono exp/mono_ali
steps/train_deltas.sh --boost-silence 1.25 2000 10000 data/train data/lang exp/mono_ali exp/tri
steps/align_si.sh --nj $JOBS data/train data/lang exp/tri exp/tri_ali
steps/train_lda_mllt.sh --splice-opts "--left-context=3 --right-context=3" 2500 15000 \\
    data/train data/lang exp/tri_ali exp/lda
steps/align_si.sh --nj $JOBS --use-graphs true data/train data/lang exp/lda exp/lda_ali
steps/train_sat.sh 2500 15000 data/train data/lang exp/lda_ali exp/sat
steps/align_fmllr.sh --nj $JOBS data/train data/lang exp/sat exp/sat_ali
"""
DECODE = """
steps/make_mfcc.sh --nj $JOBS data/dev; steps/compute_cmvn_stats.sh data/dev
utils/mkgraph.sh data/lang exp/sat exp/sat/graph
steps/decode_fmllr.sh --nj $JOBS --skip-scoring true exp/sat/graph data/dev exp/sat/dev
steps/score_kaldi.sh --stats false data/dev exp/sat/graph exp/sat/dev
"""


def write_data(location: str, folder: Path) -> set[str]:
    """As WAV files, so that Kaldi is not timed for decoding them. Returns the words."""
    utterances = read_dataset(location, Problems())
    named = dict(sorted((f"{u.speaker:0>12}-{u.id}", u) for u in utterances))
    (folder / "wav").mkdir(parents=True)
    for key, each in named.items():
        with audio.opened(each.audio or "") as sound:
            samples = read_samples(sound, each.span, RATE).round().clip(-32768, 32767)
        soundfile.write(folder / f"wav/{key}.wav", samples.astype(np.int16), RATE)
    write_table(folder / "wav.scp", {key: f"{folder}/wav/{key}.wav" for key in named})
    write_table(folder / "text", {key: u.text or "" for key, u in named.items()})
    write_table(folder / "utt2spk", {key: f"{u.speaker:0>12}" for key, u in named.items()})
    return {word for each in utterances for word in (each.text or "").split()}


def write_dictionary(path: str, words: set[str], folder: Path) -> list[str]:
    """Phones that differ in stress share a root, as in the recipe. Returns the words it has."""
    lexicon = read_lexicon(path)
    entries = [f"{w} {' '.join(way)}" for w in sorted(words) for way in lexicon.lookup(w)]

    def grouped(trait: Callable[[str], str]) -> list[str]:
        kinds = sorted(set(map(trait, lexicon.phones)))
        return [" ".join(p for p in lexicon.phones if trait(p) == kind) for kind in kinds]

    files = {
        "lexicon": ["<UNK> SPN", *entries],
        "nonsilence_phones": grouped(lambda phone: phone.rstrip("012")),
        "silence_phones": ["SIL", "SPN"],
        "optional_silence": ["SIL"],
        "extra_questions": ["SIL SPN", *grouped(lambda phone: phone[len(phone.rstrip("012")) :])],
    }
    for name, lines in files.items():
        write_text(folder / f"{name}.txt", "".join(f"{line}\n" for line in lines))
    return [entry.split()[0] for entry in entries]


def main(checkout: str, train: str, dev: str, lexicon: str, arpa: str, out: str, jobs: str) -> None:
    work, programs = Path(out).absolute(), install.locate()
    spoken = write_data(train, work / "data/train")
    write_data(dev, work / "data/dev")
    known = {gram[0] for gram, _, _ in read_ngrams(arpa) if len(gram) == 1}
    words = write_dictionary(lexicon, spoken | known, work / "data/dict")
    for name in ("steps", "utils"):
        (work / name).symlink_to(Path(checkout, "egs/wsj/s5", name).absolute())
    write_text(work / "conf/mfcc.conf", "--use-energy=false\n")
    write_text(work / "path.sh", 'export PATH="$PWD/utils:$PATH"\n')
    bash(work, PREPARE)
    print("From audio to SAT alignments:", bash(work, TRAIN, JOBS=jobs), flush=True)
    lang, same = work / "data/lang", {word: word for word in words}
    compile_lm(Kaldi(programs, work), Path(arpa), same, lang / "words.txt", lang / "G.fst")
    bash(work, DECODE, JOBS=jobs)
    print((work / "exp/sat/dev/scoring_kaldi/best_wer").read_text())


if __name__ == "__main__":
    if len(sys.argv) != 8:
        sys.exit(__doc__)
    main(*sys.argv[1:])
