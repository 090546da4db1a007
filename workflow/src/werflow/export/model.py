"""`werflow.load` and `werflow.transcribe`: a loaded export, and the inputs of a call."""

import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import torch

from werflow.alignment import aligning
from werflow.alignment.aligner import Aligner
from werflow.common.errors import WerflowError
from werflow.common.machine import usable_cpus
from werflow.corpus.audio import opened
from werflow.export.network import TorchContext, load_network
from werflow.export.opening import open_export, private_copy
from werflow.export.stages import StageBuilder
from werflow.export.stored_features import Archives
from werflow.export.transcription import Transcription, open_transcription
from werflow.kaldi.programs import Command, Kaldi
from werflow.kaldi.resident import Decoder, ResidentPool, transient
from werflow.kaldi.transitions import read_transitions
from werflow.training.acoustic import Acoustic
from werflow_runtime.arrays import CallAudio
from werflow_runtime.export import Export
from werflow_runtime.segments import Segment
from werflow_runtime.transcript import Transcript


def _resident(kaldi: Kaldi, stack: ExitStack, commands: Sequence[Command], hmm: Path) -> Decoder:
    pool = ResidentPool(kaldi, commands, read_transitions(hmm).size("pdf"))
    stack.enter_context(closing(pool)).start()
    return pool


class Model:
    """A loaded export, which never changes and which threads may share.

    `close` frees it, as do `with` and its deletion.
    """

    def __init__(
        self,
        export: Export,
        device: str,
        cores: int,
        trust_code: bool,
        resident: bool = True,
        convert: Callable[[Acoustic], Acoustic] = lambda acoustic: acoustic,
    ) -> None:
        """Load an export. `convert` changes the loaded network, for `werflow bench`.

        `resident` keeps the graphs in Kaldi's memory between calls. Without it, only one is there
        at a time.
        """
        with ExitStack() as stack:
            self._export, self._kaldi = export, kaldi = stack.enter_context(
                private_copy(export, cores)
            )
            context = TorchContext(device, cores, kaldi.scratch / "code")
            acoustic = load_network(export, context, trust_code)
            with context():
                acoustic = convert(acoustic)
            kept = partial(_resident, kaldi, stack)
            decoder = kept if resident else lambda commands, _: transient(kaldi, commands)
            self._recogniser = StageBuilder(export, kaldi, context, decoder).recogniser(acoustic)
            self._finalizer = weakref.finalize(self, stack.pop_all().close)
        self._calls, self._call_ended = 0, threading.Condition()

    def close(self) -> None:
        """Free the model, once the calls that other threads have under way have ended."""
        with self._call_ended:
            self._call_ended.wait_for(lambda: not self._calls)
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _call(self) -> Iterator[None]:
        with self._call_ended:
            if not self._finalizer.alive:
                raise WerflowError("this model is closed. Load it again.")
            self._calls += 1
        try:
            yield
        finally:
            with self._call_ended:
                self._calls -= 1
                self._call_ended.notify_all()

    @contextmanager
    def transcription(
        self,
        *audio: Any,
        rate: float | None = None,
        times: bool = False,
        speakers: str | None = None,
        tiers: Sequence[str] = (),
        scp: Mapping[str, str | Path] | None = None,
        pipe: Mapping[str, str] | None = None,
        plan: Callable[[list[Segment]], list[Segment]] | None = None,
    ) -> Iterator[Transcription]:
        """As `transcribe`, for a caller that takes each transcript as soon as it is decoded.

        `plan` gives the segments to decode, from those of each set that is read. Default: those.
        """
        if times and not self._export.manifest.word_bounds:
            raise WerflowError(
                f"{self._export.folder}: this model gives no word times, since its graph came "
                "without phones/align_lexicon.int or phones/word_boundary.int. Copy one from the "
                "lang directory into the graph's, and export again."
            )
        given, manifest = CallAudio.of(audio, rate, opened), self._export.manifest
        archives, rule = Archives(manifest, scp or {}, pipe or {}), speakers or manifest.speakers
        with (
            self._call(),
            open_transcription(
                self._recogniser,
                given,
                archives,
                times=times,
                speakers=rule,
                tiers=tiers,
                plan=plan,
            ) as transcription,
        ):
            yield transcription

    def transcribe(self, *audio: Any, **options: Any) -> list[Transcript]:
        """As `werflow.transcribe`. It takes arrays at a sample `rate` too, and lists."""
        with self.transcription(*audio, **options) as transcription:
            return list(transcription.transcripts)

    @cached_property
    def _aligner(self) -> Aligner:
        return aligning.load_aligner(self._kaldi, self._export)

    def align(
        self,
        audio: Any,
        text: str | Sequence[str] | None = None,
        *,
        rate: float | None = None,
        speakers: str | None = None,
        tiers: Sequence[str] = (),
        out: str | Path | None = None,
        force: bool = False,
    ) -> list[aligning.Aligned]:
        """Word and phone times for a path, an array, or a list of them, each with its `text`.

        Without `text`, the transcripts are found as `werflow align` finds them. `out` is a folder
        for that command's files, and `force` lets it replace those that were edited.
        """
        with self._call():
            given = CallAudio.of([audio], rate, opened)
            texts = [text] if isinstance(text, str) else text
            rule = speakers or self._export.manifest.speakers
            transcribed = aligning.read_transcribed(given.inputs, rule, texts, tiers)
            aligner = replace(self._aligner, gmm=replace(self._aligner.gmm, open_audio=given.open))
            return aligning.align(
                aligner, transcribed, Path(out).expanduser() if out else None, force
            )


def load(
    model: str | Path, *, device: str = "auto", cores: int | None = None, trust_code: bool = False
) -> Model:
    """Read an exported folder once, to `transcribe` and `align` on `cores`, by default all."""
    if cores is not None and cores < 1:
        raise WerflowError(f"cores is at least 1, not {cores}.")
    return Model(open_export(model), device, cores or len(usable_cpus()), trust_code)


def transcribe(
    model: str | Path, *audio: Any, device: str = "auto", trust_code: bool = False, **options: Any
) -> list[Transcript]:
    """Recognise audio files, folders of them, Kaldi data directories or manifests.

    `model` is an exported folder. The options are those of `werflow transcribe`:

    - `times`: give each transcript its `words`, with times and confidences.
    - `speakers`: which bare files are one speaker's: those of a `folder`, each `file`, or `all`.
    - `tiers`: patterns for the tiers, in TextGrids or ELAN files, whose turns are transcribed.
    - `device`: `auto`, `cpu` or `cuda`.
    - `trust_code`: let the model run network classes of its own.
    - `scp`, `pipe`: by stream, where Kaldi features are and what they pass through.
    """
    export, threads = open_export(model), torch.get_num_threads()
    with Model(export, device, threads, trust_code, resident=False) as loaded:
        return loaded.transcribe(*audio, **options)
