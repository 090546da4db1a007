"""A dataset through `werflow transcribe`'s own path: for its features, and for its WER."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from werflow.common.errors import Problems, WerflowError
from werflow.common.files import write_text
from werflow.corpus.inputs import read_inputs
from werflow.corpus.normalise import Spelling
from werflow.export.model import Model
from werflow.export.opening import open_export
from werflow.scoring.errors import Counts, count
from werflow.scoring.tokens import Tokenizer, read_map
from werflow.tools.bench.acoustic.feeds import POOL_FRAMES
from werflow.tools.bench.metrics import FRAME_SECONDS
from werflow.tools.bench.settings import AcousticSettings
from werflow.tools.bench.spec import Spec
from werflow.training.acoustic import Acoustic
from werflow.training.store import Table, row_type
from werflow_runtime.export import Export
from werflow_runtime.transcript import Transcript

Adapt = Callable[[Acoustic], Acoustic]
InputHook = Callable[[Mapping[str, Tensor], Sequence[int]], None]
HYPOTHESES = "hyp.txt"


class _Enough(Exception):
    """Ends a transcription before its search."""


def _with_input_hook(acoustic: Acoustic, listener: InputHook) -> Acoustic:
    acoustic.model.register_forward_pre_hook(lambda _, given: listener(given[0], given[1]))
    return acoustic


def _unspliced(acoustic: Acoustic, inputs: Mapping[str, Tensor], frames: int) -> Table:
    """The stored rows from which these inputs of the model were made."""
    dims = acoustic.header.dims
    table = np.empty(frames, row_type(dims, ()))
    for name, dim in dims.items():
        left = acoustic.model.config.context.get(name, (0, 0))[0]
        centre = inputs[name][:, left * dim : (left + 1) * dim].cpu().numpy()
        mean, std = (acoustic.statistics[f"{kind}.{name}"] for kind in ("mean", "std"))
        table[name] = centre * std + mean
    return table


class Speech:
    """A dataset that an export transcribes, with its references."""

    def __init__(self, spec: Spec, settings: AcousticSettings) -> None:
        self.spec, self.settings = spec, settings
        self.export = open_export(str(spec.model))
        manifest = self.export.manifest
        problems = Problems()
        types = [stage.features.type for stage in manifest.front_ends.values()]
        sets = read_inputs([str(spec.data)], problems, audio=set(types) != {"kaldi"})
        problems.raise_errors()
        self.utterances = [utterance for given in sets for utterance in given.segments]
        score, spelling = settings.score, (manifest.aligning or {}).get("spelling")
        self.tokens = Tokenizer(
            score.ignore if "ignore" in score.model_fields_set else manifest.ignore,
            read_map(score.map) if score.map else {},
            score.unit == "character",
            score.fold_case,
            Spelling.model_validate(spelling) if spelling else None,
        )
        texts = {u.id: u.text for u in self.utterances if u.text is not None}
        self.references = {key: self.tokens(text.split()) for key, text in texts.items()}
        if spec.measure != "speed" and not any(self.references.values()):
            raise WerflowError(f"{spec.data}: no transcripts here. Add them, or measure speed.")

    def _transcribe(self, export: Export, adapt: Adapt) -> list[Transcript]:
        spec, settings, threads = self.spec, self.settings, torch.get_num_threads()
        with Model(export, spec.device, threads, spec.trust_code, False, adapt) as model:
            return model.transcribe(str(spec.data), scp=settings.scp, pipe=settings.pipe)

    def features(self) -> list[Table]:
        """The features of the first utterances, as the network's tables."""
        tables: list[Table] = []

        def adapt(acoustic: Acoustic) -> Acoustic:
            def keep(inputs: Mapping[str, Tensor], lengths: Sequence[int]) -> None:
                table = _unspliced(acoustic, inputs, sum(lengths))
                tables.extend(np.split(table, np.cumsum(lengths)[:-1]))
                if len(tables) >= len(self.utterances) or sum(map(len, tables)) >= POOL_FRAMES / 2:
                    raise _Enough

            return _with_input_hook(acoustic, keep)

        with suppress(_Enough):
            self._transcribe(self.export, adapt)
        return tables

    def accuracy(self, convert: Adapt) -> dict[str, float]:
        frames: list[int] = []

        def adapt(acoustic: Acoustic) -> Acoustic:
            return _with_input_hook(convert(acoustic), lambda _, lengths: frames.extend(lengths))

        changes = self.settings.decode.model_dump(exclude_unset=True)
        manifest = self.export.manifest
        manifest = manifest.model_copy(
            update={"decode": manifest.decode.model_copy(update=changes)}
        )
        started = time.perf_counter()
        transcripts = self._transcribe(replace(self.export, manifest=manifest), adapt)
        seconds = time.perf_counter() - started
        write_text(Path(self.spec.folder, HYPOTHESES), "".join(t.line() for t in transcripts))
        hypotheses = {t.id: self.tokens(t.text.split()) for t in transcripts}
        total = sum((count(ref, hypotheses[key]) for key, ref in self.references.items()), Counts())
        characters = self.settings.score.unit == "character"
        return {
            "cer" if characters else "wer": total.rate,
            "errors": total.errors,
            "characters" if characters else "words": total.words,
            "transcription_real_time_factor": seconds / (sum(frames) * FRAME_SECONDS),
        }
