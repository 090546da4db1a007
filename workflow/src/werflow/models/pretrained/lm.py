"""The costs of sentences under a causal language model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
import transformers
from torch.nn import functional

from werflow.common.errors import WerflowError
from werflow.common.files import read_json
from werflow.corpus.case import lower, upper
from werflow.models.pretrained.loading import configuration, load_model

BATCH_TOKENS = 512  # each has a logit for all of the vocabulary
IGNORED = -100


def as_prose(text: str, language: str | None) -> str:
    """The text as a sentence. Such models have read few capitals, and none without an end.

    >>> as_prose("SO LONG", None), as_prose("so long London", None)
    ('So long.', 'So long London.')
    """
    text = lower(text, language) if text.isupper() else text
    return f"{upper(text[:1], language)}{text[1:]}."


class CausalLm:
    """A causal language model and its tokenizer, for scoring hypotheses."""

    def __init__(self, folder: Path, device: torch.device, language: str | None = None) -> None:
        config = read_json(folder / "config.json")
        self._model = load_model(transformers.AutoModelForCausalLM, folder, config).to(device)
        self._tokenizer = transformers.AutoTokenizer.from_pretrained(
            folder, config=configuration(config), local_files_only=True, trust_remote_code=False
        )
        self._device, self._language = device, language
        marks = (self._tokenizer.bos_token_id, self._tokenizer.eos_token_id)
        if not (starts := [mark for mark in marks if mark is not None]):
            raise WerflowError(f"{folder}: its tokenizer has no token for the start of a text.")
        self._start = starts[0]
        text_config = self._model.config.get_text_config()
        self._longest = min(getattr(text_config, "max_position_embeddings", 2048), 2048)

    def _pieces(self, text: str) -> Iterator[list[int]]:
        """The text's tokens in pieces that fit the context, each after the start token."""
        prose = as_prose(text, self._language)
        ids, step = self._tokenizer.encode(prose, add_special_tokens=False), self._longest - 1
        return ([self._start, *ids[n : n + step]] for n in range(0, len(ids), step))

    @torch.inference_mode()
    def _costs(self, pieces: Sequence[list[int]]) -> list[float]:
        """Each piece's cost. Padding follows it, where a causal model cannot see it."""
        rows = [torch.tensor(piece) for piece in pieces]
        ids = torch.nn.utils.rnn.pad_sequence(rows, True, IGNORED).to(self._device)
        logits = self._model(ids[:, :-1].clamp(min=0), use_cache=False).logits
        costs = functional.cross_entropy(
            logits.flatten(0, 1), ids[:, 1:].flatten(), ignore_index=IGNORED, reduction="none"
        )
        return costs.view(len(ids), -1).sum(1).tolist()

    def costs(self, texts: Sequence[str]) -> list[float]:
        """Each text's cost: the negated natural logarithm of its probability."""
        totals = dict.fromkeys(texts, 0.0)
        pieces = [(text, piece) for text in totals for piece in self._pieces(text)]
        size = max(BATCH_TOKENS // max((len(piece) for _, piece in pieces), default=1), 1)
        for start in range(0, len(pieces), size):
            owners, batch = zip(*pieces[start : start + size], strict=True)
            for text, cost in zip(owners, self._costs(batch), strict=True):
                totals[text] += cost
        return [totals[text] for text in texts]
