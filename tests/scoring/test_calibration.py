"""Calibrated confidences, on words whose chances of being right are known."""

import numpy as np

from werflow.scoring.calibration import calibration_error, fit_calibration
from werflow.scoring.tokens import Tokenizer
from werflow_runtime.calibration import calibrated
from werflow_runtime.segments import Word


def overconfident(seed):
    """Utterances of ten words, whose posteriors have three times the true log odds, plus 2."""
    random = np.random.default_rng(seed)
    for odds in random.normal(0, 1.2, (300, 10)):
        right = random.random(10) < 1 / (1 + np.exp(-odds))
        posteriors = 1 / (1 + np.exp(-3 * odds - 2))
        words = [Word(f"w{n}", n, n + 0.3, p) for n, p in enumerate(posteriors)]
        yield [f"w{n}" if is_right else "other" for n, is_right in enumerate(right)], words, right


def test_calibration_on_one_set_holds_on_another():
    weights = fit_calibration(((ref, [words]) for ref, words, _ in overconfident(0)), Tokenizer())
    _, utterances, right = zip(*overconfident(1), strict=True)
    raw = [word.confidence for words in utterances for word in words]
    mended = [word.confidence for words in utterances for word in calibrated(words, weights)]
    assert calibration_error(np.array(raw), np.concatenate(right)) > 0.15
    assert calibration_error(np.array(mended), np.concatenate(right)) < 0.03


def test_a_dev_set_with_no_errors_or_no_words_leaves_doubtful_words_doubtful():
    sure = [Word("a", 0, 0.3, 1.0)] * 50
    for dev in ([(["a"] * 50, [sure])], [(["a"], [[]])], []):
        weights = fit_calibration(dev, Tokenizer())
        low, high = calibrated([Word("a", 0, 0.3, 0.2), Word("a", 1, 1.3, 1.0)], weights)
        assert low.confidence < 0.6 < 0.9 < high.confidence
