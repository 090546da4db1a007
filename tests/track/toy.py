"""A tiny recogniser to be tracked. Like the workflow, it redoes only what changed in content.

`model.txt` and `beam.txt` each hold the number of utterances, of 40, that they spoil.
"""

import json
import os
import time
from pathlib import Path


def step(name, key):
    stamp = Path("results/work", name)
    stamp.parent.mkdir(parents=True, exist_ok=True)
    if not stamp.exists() or stamp.read_text() != key:
        stamp.write_text(key)
        print("step", name, os.environ.get("WERFLOW_RESTORE", ""), flush=True)


def main():
    model, beam = Path("model.txt").read_text(), Path("beam.txt").read_text()
    errors = int(model) + int(beam)
    step("train", model)
    if hang := os.environ.get("TOY_HANG"):
        Path(hang).write_text(str(os.getpid()))
        time.sleep(60)
    step("decode", f"{model} {beam}")
    rows = ["ref a b", "hyp a b", "op C C", "#csid 2 0 0 0"]
    wrong = ["ref a b", "hyp a x", "op C S", "#csid 1 1 0 0"]
    files = {
        "default/decode/test/alignment.txt": "".join(
            f"u{n} {row}\n" for n in range(40) for row in (wrong if n < errors else rows)
        ),
        "wer.txt": f"%WER {errors / 0.8:.2f} [ {errors} / 80, 0 ins, 0 del, {errors} sub ] "
        "default/test\n",
        "wer.json": json.dumps({"format": 1, "results": [], "provenance": {"model": model}}),
        "charts/loss.png": model,
    }
    for name, text in files.items():
        Path("results", name).parent.mkdir(parents=True, exist_ok=True)
        Path("results", name).write_text(text)


if __name__ == "__main__":
    main()
