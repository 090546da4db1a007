"""Each refinement against figures that can be worked out by hand."""

import io
import math
from dataclasses import replace

import numpy as np
import pytest

from werflow.config.data import Features
from werflow.corpus.conditions import Recording, corrupted
from werflow.corpus.features import Perturbation
from werflow.decoding import rescoring
from werflow.decoding.paths import best_paths, chosen_paths, mbr_paths
from werflow.kaldi.vectors import write_symbols
from werflow.lang import grammar
from werflow.lang.pronunciations import match, with_probabilities
from werflow.lang.words import Pronunciation as Way
from werflow_runtime.extractors import Fbank

A, B, C, D = 1, 2, 3, 4
PLAIN = [(1, 0)]


def lattice(kaldi, name, paths):
    """One utterance, of paths with these probabilities, all of which are acoustic."""
    lines, free = ["u"], 1
    for words, probability in paths.items():
        states = [0, *range(free, free + len(words))]
        free += len(words)
        lines += [f"{a} {b} {w} 0,0," for a, b, w in zip(states, states[1:], words, strict=False)]
        lines.append(f"{states[-1]} 0,{-math.log(probability)},")
    (text := kaldi.scratch / f"{name}.txt").write_text("\n".join(lines) + "\n\n")
    kaldi.run(["lattice-copy", f"ark:{text}", f"ark:{text.with_suffix('.lat')}"])
    return text.with_suffix(".lat")


def test_mbr_is_not_the_best_path(kaldi):
    made = lattice(kaldi, "one", {(A, B): 0.4, (C, D): 0.3, (C, B): 0.3})
    assert best_paths(kaldi, [made], PLAIN) == [{"u": [A, B]}]
    # At a tenth of the weight, the best path has nearly all of the probability.
    assert mbr_paths(kaldi, [[made]], [(1, 0), (0.1, 0)]) == [{"u": [C, B]}, {"u": [A, B]}]


@pytest.mark.parametrize("mbr", [False, True])
def test_scoring_is_logged_and_a_sweep_of_weights_is_not(kaldi, mbr):
    made, kaldi = lattice(kaldi, "one", {(A,): 1}), replace(kaldi, log=io.StringIO())
    assert chosen_paths(kaldi, [[made]], [(1, 0), (2, 0)], mbr) == [{"u": [A]}] * 2
    assert not kaldi.log.getvalue()
    chosen_paths(kaldi, [[made]], PLAIN, mbr)
    assert "$ lattice-" in kaldi.log.getvalue()


@pytest.mark.parametrize("weight", [1, 12])
def test_combined_systems_have_equal_votes_whatever_their_totals(kaldi, weight):
    unsure = lattice(kaldi, "unsure", {(A,): 0.6**weight, (B,): 0.4**weight})
    sure = lattice(kaldi, "sure", {(A,): 0.002**weight, (B,): 0.008**weight})
    for systems in ([[unsure], [sure]], [[sure], [unsure]]):
        assert mbr_paths(kaldi, systems, [(weight, 0)]) == [{"u": [B]}]
    assert mbr_paths(kaldi, [[unsure]] * 4 + [[sure]], [(weight, 0)]) == [{"u": [A]}]


def arpa(path, unigrams, bigrams=()):
    counts = f"ngram 1={len(unigrams)}\n" + (f"ngram 2={len(bigrams)}\n" if bigrams else "")
    second = "\\2-grams:\n" + "\n".join(bigrams) + "\n" if bigrams else ""
    path.write_text(
        f"\\data\\\n{counts}\\1-grams:\n" + "\n".join(unigrams) + f"\n{second}\\end\\\n"
    )
    return path


@pytest.mark.parametrize(
    ("bigrams", "expected"),
    [
        (["-0.1 <s> a", "-0.2 a b"], {(A, B): 0.1 + 0.2 + 0.5, (C,): 2 + 0.5}),
        ([], {(A, B): 1 + 2 + 0.5, (C,): 2 + 0.5}),
    ],
)
def test_rescoring_swaps_the_lm_scores_across_letter_case_and_gaps(kaldi, bigrams, expected):
    folder, words = kaldi.scratch, kaldi.scratch / "words.txt"
    write_symbols(words, ["<eps>", "A", "B", "C", "#0", "<s>", "</s>"])
    unigrams = ["-99 <s> 0", "-1 </s>", "-1 A -0.5", "-1 B 0", "-1 C 0"]
    old = arpa(folder / "old.arpa", unigrams, ["-0.3 <s> C"])
    new = arpa(folder / "new.arpa", ["-99 <s>", "-0.5 </s>", "-1 a", "-2 b", "-9 zebra"], bigrams)
    grammar.compile_lm(kaldi, old, {word: word for word in "ABC"}, words, folder / "G.fst")
    rescoring.compile_old_lm(kaldi, folder / "G.fst", words, folder / "old")
    rescoring.compile_new_lm(kaldi, new, words, folder / "new")
    # These lattices have no graph costs, so what is left is the new score less the old.
    for path, taken in {(A, B): 1 + 1.5 + 1, (C,): 0.3 + 1}.items():
        made = lattice(kaldi, "made", {path: 1})
        rescoring.rescore(kaldi, made, folder / "old", folder / "new", folder / "out.lat")
        source = f"ark:{folder / 'out.lat'}"
        cost = kaldi.run(["nbest-to-linear", source, "ark:/dev/null", "ark:/dev/null", "ark,t:-"])
        assert float(cost.split()[1]) / math.log(10) == pytest.approx(
            expected[path] - taken, abs=1e-3
        )


def test_any_sentence_is_matched_to_ways_that_spell_it():
    random = np.random.default_rng(0)
    for _ in range(200):
        words = [
            list({tuple(random.integers(2, 5, random.integers(1, 4))) for _ in range(3)})
            for _ in range(random.integers(1, 8))
        ]
        said = [(random.integers(len(ways)), random.random() < 0.5) for ways in words]

        def spell(choices, words=words):
            pairs = zip(words, choices, strict=True)
            return [p for ways, (way, paused) in pairs for p in (*ways[way], *[1] * int(paused))]

        assert spell(match([1, *spell(said)], words, silence=1)) == spell(said)
        assert match([*spell(said), 9], words, silence=1) is None


def test_counts_become_probabilities():
    lexicon = {"a": [Way(("AH",)), Way(("EY",))], "b": [Way(("B",)), Way(("B", "IY"), 0.5)]}
    weighted = with_probabilities(lexicon, {"a": {"EY": [7, 1], "AH": [1, 0]}})
    usual = 2 / 10
    assert weighted["a"] == [(("AH",), 2 / 8, 2 * usual / 3), (("EY",), 1, (1 + 2 * usual) / 9)]
    assert weighted["b"] == [(("B",), 1, usual), (("B", "IY"), 0.5, usual)]


def test_speed_moves_pitch_and_length_and_volume_is_seeded_by_the_audio():
    tone = (1000 * np.sin(2 * np.pi * 500 * np.arange(8000) / 8000)).astype(np.float32)
    fast = Perturbation(speed=1.25).apply(tone, 8000)
    assert len(fast) == 6400
    assert np.abs(np.fft.rfft(fast)).argmax() * 8000 / len(fast) == 625
    louder = Perturbation(volume=6)
    gains = [louder.apply(tone + n, 8000).std() / tone.std() for n in [0, *range(30)]]
    assert gains[0] == gains[1]
    assert 10**-0.3 <= min(gains) < 0.7 < 1.4 < max(gains) <= 10**0.3


def test_a_share_of_the_audio_is_corrupted_and_keeps_its_length_and_timing():
    random, half = np.random.default_rng(0), Perturbation(corrupt=0.5)
    bursts = [np.pad(random.normal(0, 3000, 1600), (4001, 6000)).astype("f4") for _ in range(100)]
    changed = [half.apply(burst, 16000, bursts[:1]) for burst in bursts]
    assert 30 < sum(not np.array_equal(*pair) for pair in zip(bursts, changed, strict=True)) < 60
    assert np.array_equal(changed[7], half.apply(bursts[7], 16000, bursts[:1]))
    for samples in changed:
        assert len(samples) == len(bursts[0])
        assert samples[4001:5601].std() > samples[:4001].std()
    levels = [samples.std() for samples in changed]
    assert max(levels) > 20 * min(levels)


@pytest.mark.parametrize("samples", [np.zeros(400), np.ones(240)])
def test_silent_and_very_short_audio_can_be_corrupted(samples):
    for seed in range(30):
        changed = corrupted(Recording(samples.astype("f4"), 8000, []), np.random.default_rng(seed))
        assert changed.shape == samples.shape
        assert np.isfinite(changed).all()


def test_the_shortest_audio_still_has_a_frame_when_sped_up():
    fast = Perturbation(speed=2).apply(np.ones(240, np.float32), 8000)
    assert len(Fbank(Features(type="fbank", sample_rate=8000))(fast)) == 1
