"""How well an export's confidences tell right words from wrong ones.

    python benchmarks/confidences.py EXPORT SET [--runtime]

SET is a dataset with transcripts. It prints the AUC, and the expected calibration error (ECE).
"""

import argparse

import numpy as np

import werflow
import werflow_runtime
from werflow.alignment.settings import AlignerSettings
from werflow.common.errors import Problems
from werflow.corpus.datasets import read_dataset
from werflow.export.opening import open_export
from werflow.scoring.calibration import auc, calibration_error, right_words
from werflow.scoring.tokens import Tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export")
    parser.add_argument("set")
    parser.add_argument("--runtime", action="store_true", help="with werflow-runtime, on clips")
    given = parser.parse_args()
    utterances, manifest = read_dataset(given.set, Problems()), open_export(given.export).manifest
    spelling = AlignerSettings.model_validate(manifest.aligning).spelling
    tokens = Tokenizer(manifest.ignore, spelling=spelling)
    if given.runtime:
        clips = [utterance.audio for utterance in utterances]
        transcripts = werflow_runtime.load(given.export).transcribe(clips, times=True)
    else:
        transcripts = werflow.transcribe(given.export, given.set, times=True)
    confidences, marks = list[float](), list[bool]()
    for utterance, transcript in zip(utterances, transcripts, strict=True):
        words = transcript.words or []
        confidences += [word.confidence for word in words]
        marks += right_words(tokens((utterance.text or "").split()), words, tokens)
    sure, right = np.array(confidences), np.array(marks)
    print(
        f"{len(right)} written words, {right.mean():.1%} right, mean confidence {sure.mean():.3f}"
    )
    print(f"AUC {auc(sure, right):.3f}, ECE {calibration_error(sure, right):.3f}")


if __name__ == "__main__":
    main()
