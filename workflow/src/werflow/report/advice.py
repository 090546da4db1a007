"""The next step that is likely to gain most, from a run's own figures."""

from collections.abc import Mapping, Sequence
from typing import Any

from werflow.common.errors import Message
from werflow.report.run import Score

LITTLE_SPEECH = 600  # minutes, below which an encoder gains most
MANY_OOVS = 0.25  # of the errors
ERRORS_PER_OOV = 1.5  # an OOV is seldom misheard as just one word


def _next_step(dev: Score, experiment: Mapping[str, Any]) -> Message:
    config, oovs = experiment["config"], (dev.get("overlap") or {}).get("oov") or 0
    minutes = sum(experiment["minutes"][name] for name in config["use"]["train"])
    oovs_matter = dev["unit"] == "word" and ERRORS_PER_OOV * oovs > MANY_OOVS * dev["errors"]
    lacking = f"{oovs} of dev's {dev['words']} words are OOV, and it has {dev['errors']} errors."
    if oovs_matter and not config["lm"]:
        return f"{lacking} Give the LM any text in the language, with lm: {{text: [FILE]}}."
    if oovs_matter and config["lexicon"] and config["g2p"] and not experiment["g2p"]:
        return f"{lacking} Set language, so that G2P pronounces those that the lexicon lacks."
    if minutes < LITTLE_SPEECH and not config["encoder"]:
        return (
            f"It has {minutes:.0f} minutes of transcribed speech. With so little, an encoder gains "
            "most: set model: pretrained and encoder: openai/whisper-small."
        )
    if not config["use"]["untranscribed"]:
        return "It learns from no untranscribed audio. If you have some, add use.untranscribed."
    if oovs_matter:
        return f"{lacking} Add text on the same subjects to lm.text."
    return "Transcribe more speech. curve: [0.25, 0.5] shows what each doubling has gained so far."


def advice(scores: Sequence[Score], experiments: Mapping[str, Any]) -> Message | None:
    """What to try next for the experiment that does best on dev. `experiments` is provenance."""
    on_dev = [s for s in scores if s["role"] == "dev" and s["experiment"] in experiments]
    if not (best := min(on_dev, key=lambda score: score["wer"], default=None)):
        return None
    name = best["experiment"]
    return f"{name} does best on dev. {_next_step(best, experiments[name])}"
