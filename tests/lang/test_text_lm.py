"""Interpolation, pruning and perplexity, against figures worked out another way."""

import gzip
import math
import random

import pytest

from werflow.common.errors import WerflowError
from werflow.corpus.arpa import read_ngrams
from werflow.lang.ngram import write_arpa
from werflow.lang.perplexity import measure
from werflow.lang.text_lm import count_words, interpolate, read_sentences, save

WORDS = [f"w{n}" for n in range(12)]


def text(seed, step, count=150):
    """Sentences in which a word is often followed by the one `step` after it."""
    generator, sentences = random.Random(seed), []
    for _ in range(count):
        numbers = [generator.randrange(12)]
        while generator.random() < 0.8:
            numbers.append(numbers[-1] + generator.choice([step, step, generator.randrange(12)]))
        sentences.append([WORDS[n % 12] for n in numbers])
    return sentences


def table(model, folder):
    save(model, folder / "lm.gz")
    return {tuple(words): (p, b or 0) for words, p, b in read_ngrams(folder / "lm.gz")}


def probability(lm, gram):
    if gram in lm:
        return 10 ** lm[gram][0]
    return 10 ** lm.get(gram[:-1], (0, 0))[1] * probability(lm, gram[1:])


def distribution(lm, context):
    return [probability(lm, (*context, word)) for word in [*WORDS, "<unk>", "</s>"]]


@pytest.mark.parametrize("order", [1, 2, 3, 4])
@pytest.mark.parametrize("threshold", [0, 1e-4, 1e-3, 1])
def test_every_context_sums_to_one(tmp_path, order, threshold):
    mixture = interpolate(text(0, 1), text(1, 5, 30), [], WORDS, order, 0.3)
    lm = table(mixture.pruned(threshold), tmp_path)
    for context in [(), *lm]:
        assert sum(distribution(lm, context)) == pytest.approx(1, abs=1e-4)


def test_a_listed_ngram_has_the_weighted_mean_of_the_two_models(tmp_path):
    sources = [[*text(0, 1), ["<unk>"]], [*text(1, 5, 30), ["<unk>"]]]
    alone = []
    for sentences in sources:
        write_arpa(sentences, 3, tmp_path / "own")
        alone.append({tuple(w): (p, b or 0) for w, p, b in read_ngrams(tmp_path / "own")})
    mixed = table(interpolate(*sources, [], WORDS, 3, 0.3).model, tmp_path)
    assert mixed.keys() == alone[0].keys() | alone[1].keys()
    for gram in mixed:
        expected = 0.7 * probability(alone[0], gram) + 0.3 * probability(alone[1], gram)
        assert probability(mixed, gram) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("share", [0, 1])
def test_the_weight_goes_to_the_source_that_dev_is_like(share):
    dev = [*text(2, 5 if share else 1), ["never", "seen"]]
    weight = interpolate(text(0, 1, 900), text(1, 5, 900), dev, WORDS, 2, None).weight
    assert 0 < abs(weight - share) < 0.1


def test_pruning_drops_the_ngrams_that_cost_less_than_the_threshold(tmp_path):
    sentences = text(0, 1)
    mixture = interpolate(sentences, sentences, [], WORDS, 2, 0.5)
    full, tokens = table(mixture.model, tmp_path), [w for s in sentences for w in ("<s>", *s, "")]

    def cost(gram):
        """The relative entropy to the model that lacks just this bigram, by brute force."""
        rest = {each: figures for each, figures in full.items() if each != gram}
        listed = [each for each in rest if each[:-1] == gram[:1]]
        here, below = (1 - sum(probability(rest, g[n:]) for g in listed) for n in (0, 1))
        rest[gram[:1]] = rest[gram[:1]][0], math.log10(here / below)
        pairs = zip(distribution(full, gram[:1]), distribution(rest, gram[:1]), strict=True)
        return tokens.count(gram[0]) / len(tokens) * sum(p * math.log(p / q) for p, q in pairs)

    bigrams = {gram for gram in full if len(gram) == 2}
    kept = {gram for gram in table(mixture.pruned(3e-4), tmp_path) if len(gram) == 2}
    assert kept == {gram for gram in bigrams if cost(gram) >= 3e-4}
    assert 12 < len(kept) < len(bigrams) - 12


def test_perplexity_backs_off_and_leaves_out_oovs(tmp_path):
    unigrams = "-99 <s> -0.5\n-1 </s>\n-1 a -0.25\n-2 b\n"
    arpa = f"\\data\\\nngram 1=4\nngram 2=1\n\\1-grams:\n{unigrams}\\2-grams:\n-0.5 a b\n\\end\\\n"
    (tmp_path / "lm").write_text(arpa)
    found = measure(tmp_path / "lm", {"dev": [["a", "b", "zebra", "a"]], "test": [["b"]]})
    assert found["dev"] == pytest.approx((10 ** ((1.5 + 0.5 + 1 + 1.25) / 4), 4, 1))
    assert found["test"] == pytest.approx((10 ** ((2.5 + 1) / 2), 1, 0))


@pytest.mark.parametrize(
    "content",
    [
        b"a b\nc",
        b"\xef\xbb\xbf a \t b\r\n\r\n\r\nc\r\n",
        b"<s> a b </s>\n<S> c </S>\n<s> </s>\n",
        "A B\nC\n".encode("utf-16"),
        gzip.compress(b"a b\nc\n", mtime=0),
    ],
)
def test_text_reads_alike_however_it_was_saved(tmp_path, content):
    (tmp_path / "text").write_bytes(content)
    assert list(read_sentences(tmp_path / "text", str.lower)) == [["a", "b"], ["c"]]


@pytest.mark.parametrize(
    ("content", "message"), [("\n \n", "no words"), ("\\data\\\nngram 1=1\n", "an ARPA file")]
)
def test_what_is_not_text_is_refused(tmp_path, content, message):
    (tmp_path / "text").write_text(content)
    with pytest.raises(WerflowError, match=message):
        count_words(tmp_path / "text", str.upper)
