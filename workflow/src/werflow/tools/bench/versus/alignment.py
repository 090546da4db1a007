"""From audio to the training set's triphone alignments: werflow, then Kaldi's scripts."""

from contextlib import chdir
from pathlib import Path

import numpy as np
import soundfile

from werflow.common.errors import WerflowError
from werflow.common.files import write_text
from werflow.config.recognition import Decode, Score
from werflow.corpus import audio
from werflow.corpus.datadir import write_table
from werflow.corpus.lexicon import read_lexicon
from werflow.tools.bench.versus import corpus
from werflow.tools.bench.versus.scoring import DECODED, our_rates, rivals_rates, score_files
from werflow.tools.bench.versus.setup import KALDI_SCRIPTS, SETS, Cost, Metrics, Setup, speedups

LEAVES, GAUSSIANS = 1800, 9000  # as Kaldi's recipe for AN4 asks
SILENCE, UNKNOWN = "SIL", "<UNK>"


def _write_data(setup: Setup, folder: Path, name: str, rate: int) -> None:
    """As WAV files, so that Kaldi's side is not timed for a decoder's process per utterance."""
    spoken = corpus.utterances(setup.corpus, name)
    speakers = {speaker: n for n, speaker in enumerate(sorted({each.speaker for each in spoken}))}
    for each in spoken:  # the scripts insist that ids sort by speaker
        each.speaker = f"{speakers[each.speaker]:07}"
        each.id = f"{each.speaker}-{each.id}"
    corpus.write_speakers_and_text(folder / "data" / name, spoken)
    (folder / "wav" / name).mkdir(parents=True)
    files = {each.id: f"wav/{name}/{number}.wav" for number, each in enumerate(spoken)}
    for each in spoken:
        with chdir(setup.corpus), audio.opened(each.audio or "") as sound:
            samples = audio.read_samples(sound, each.span, rate).round().clip(-(2**15), 2**15 - 1)
        soundfile.write(folder / files[each.id], samples.astype(np.int16), rate)
    write_table(folder / "data" / name / "wav.scp", files)


def _write_dictionary(path: Path, folder: Path) -> None:
    lexicon = read_lexicon(path)
    entries = {f"{word} {' '.join(way)}" for word, ways in lexicon.entries.items() for way in ways}
    files = {
        "lexicon": sorted(entries | {f"{UNKNOWN} {SILENCE}"}),
        "nonsilence_phones": [phone for phone in lexicon.phones if phone != SILENCE],
        "silence_phones": [SILENCE],
        "optional_silence": [SILENCE],
        "extra_questions": [],
    }
    for name, lines in files.items():
        write_text(folder / f"{name}.txt", "".join(f"{line}\n" for line in lines))


def _script(setup: Setup, folder: Path, *lines: str) -> Cost:
    return setup.run(folder, ["bash", "-ec", "\n".join([". ./path.sh", *lines])])


def _jobs(setup: Setup, folder: Path, name: str) -> str:
    """Kaldi's scripts split a set by speaker."""
    speakers = (folder / "data" / name / "spk2utt").read_bytes().count(b"\n")
    return f"--nj {min(setup.threads, speakers)}"


def _features(name: str, jobs: str) -> str:
    return f"steps/make_mfcc.sh {jobs} data/{name}; steps/compute_cmvn_stats.sh data/{name}"


def _kaldi_aligns(setup: Setup, folder: Path) -> Cost:
    jobs = _jobs(setup, folder, "train")
    return _script(
        setup,
        folder,
        _features("train", jobs),
        f"utils/prepare_lang.sh data/dict '{UNKNOWN}' data/local data/lang",
        f"steps/train_mono.sh {jobs} data/train data/lang exp/mono",
        f"steps/align_si.sh {jobs} data/train data/lang exp/mono exp/mono_ali",
        f"steps/train_deltas.sh {LEAVES} {GAUSSIANS} data/train data/lang exp/mono_ali exp/tri",
        f"steps/align_si.sh {jobs} data/train data/lang exp/tri exp/tri_ali",
    )


def _kaldi_decodes(setup: Setup, folder: Path) -> Metrics:
    search = Decode()
    options = f"--skip-scoring true --beam {search.beam} --lattice-beam {search.lattice_beam}"
    lines = [
        "gzip -cdf lm | arpa2fst --disambig-symbol=#0 --read-symbol-table=data/lang/words.txt"
        " - data/lang/G.fst",
        "utils/mkgraph.sh data/lang exp/tri exp/tri/graph",
    ]
    for name in DECODED:
        jobs, folders = _jobs(setup, folder, name), f"exp/tri/graph data/{name} exp/tri/{name}"
        lines.append(_features(name, jobs))
        lines.append(f"steps/decode.sh {jobs} {options} --acwt {search.acoustic_scale} {folders}")
    _script(setup, folder, *lines)
    decodings = {name: f"exp/tri/{name}" for name in DECODED}
    return rivals_rates(setup, folder, decodings, "data/lang/words.txt", Score())


def alignment(setup: Setup) -> Metrics:
    """Features, a monophone and a triphone GMM, and alignments. Decoding is not timed."""
    if not setup.kaldi:
        raise WerflowError("the alignment row runs Kaldi's scripts. Name a checkout with --kaldi.")
    if not (lexicon := corpus.find(setup.corpus, corpus.LEXICONS)):
        raise WerflowError(f"{setup.corpus}: Kaldi's scripts need a lexicon.txt or *.dic here.")
    corpus.from_audio(setup, ours := setup.folder("alignment"))
    jobs = corpus.planned(ours)
    cost = corpus.make(setup, ours, corpus.having(jobs["align"], set="train"))
    setup.werflow(ours, *score_files("gmm").values())

    theirs, rate = setup.folder("alignment_rival"), jobs["features"][0].features.sample_rate
    corpus.link(setup.kaldi / KALDI_SCRIPTS, theirs, ("steps", "utils"))
    (theirs / "lm").symlink_to(ours / corpus.made(ours, jobs["grammar"][0].lm))
    write_text(theirs / "path.sh", 'export PATH="$PWD/utils:$PATH" LC_ALL=C\n')
    write_text(theirs / "conf/mfcc.conf", f"--use-energy=false\n--sample-frequency={rate}\n")
    _write_dictionary(lexicon, theirs / "data/dict")
    for name in SETS:
        _write_data(setup, theirs, name, rate)
    times = speedups(cost, _kaldi_aligns(setup, theirs))
    return times | our_rates(ours, "gmm") | _kaldi_decodes(setup, theirs)
