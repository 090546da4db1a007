"""`werflow.load`: an export that is read once, and then used any number of times."""

import shutil
import threading
import weakref
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from werflow.alignment import aligning
from werflow.alignment.aligner import Aligner
from werflow.common.errors import WerflowError
from werflow.common.machine import usable_cpus
from werflow.inference import network
from werflow.inference.arrays import as_paths
from werflow.inference.export import FILES
from werflow.inference.exported import Export, open_export
from werflow.inference.searches import resident_searches, temporary_kaldi
from werflow.inference.streams import Archives
from werflow.inference.transcriber import Recogniser, survey
from werflow.kaldi.programs import Kaldi
from werflow_runtime.transcript import Transcript

HELD = (
    "model",
    "encoder",
    "neural_lm",
    "code",
    "graph",
    "gmm_graph",
    "old_lm",
    "new_lm",
)  # in memory


def _with_own_copies(export: Export, folder: Path) -> Export:
    """Kaldi's short-lived programs read the small files, which a later run may move or replace."""
    small = (name for name in FILES if name not in HELD and export[name].exists())
    return replace(export, copies={n: shutil.copyfile(export[n], folder / FILES[n]) for n in small})


class Model:
    """Calls from several threads take turns. `close` frees it, as do `with` and its deletion."""

    def __init__(self, export: Export, device: str, cores: int, trust_code: bool) -> None:
        with ExitStack() as stack:
            self._kaldi = kaldi = stack.enter_context(temporary_kaldi(cores))
            self._export = export = _with_own_copies(export, kaldi.folder())
            with network.loaded(export, device, cores, trust_code, kaldi.scratch) as acoustic:
                searches = resident_searches(kaldi, export, stack)
                self._recogniser = Recogniser(export, acoustic, searches)
            self._finalizer = weakref.finalize(self, stack.pop_all().close)
        self._lock = threading.Lock()

    def close(self) -> None:
        with self._lock:
            self._finalizer()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @contextmanager
    def _turn(self) -> Iterator[Kaldi]:
        with self._lock:
            if not self._finalizer.alive:
                raise WerflowError("this model is closed. Load it again.")
            with self._kaldi.apart() as kaldi:
                yield kaldi

    @cached_property
    def _aligner(self) -> Aligner:
        return aligning.load_aligner(self._kaldi, self._export)

    def transcribe(
        self,
        *audio: Any,
        rate: float | None = None,
        times: bool = False,
        speakers: str | None = None,
        scp: Mapping[str, str | Path] | None = None,
        pipe: Mapping[str, str] | None = None,
    ) -> list[Transcript]:
        """As `werflow.transcribe`. It takes arrays at a sample `rate` too, and lists."""
        recogniser, archives = self._recogniser, Archives(scp or {}, pipe or {})
        with self._turn() as kaldi:
            paths = as_paths(audio, rate, kaldi.folder())
            sets = survey(self._export, paths, times, speakers, archives, kaldi.scratch)
            device = str(recogniser.acoustic.device)
            with network.running(device, kaldi.threads, self._kaldi.scratch):
                return [each for own in sets for each in recogniser.transcripts(kaldi, own, times)]

    def align(
        self,
        audio: Any,
        text: str | Sequence[str] | None = None,
        *,
        rate: float | None = None,
        speakers: str | None = None,
        out: str | Path | None = None,
        force: bool = False,
    ) -> list[aligning.Aligned]:
        """Word and phone times for a path, an array, or a list of them, each with its `text`.

        Without `text`, the transcripts are found as `werflow align` finds them. `out` is a folder
        for that command's files, and `force` lets it replace those that were edited.
        """
        with self._turn() as kaldi:
            paths = as_paths([audio], rate, kaldi.folder())
            texts = [text] if isinstance(text, str) else text
            given = aligning.read_transcribed(paths, speakers, texts)
            return aligning.align(
                self._aligner, given, Path(out).expanduser() if out else None, force
            )


def load(
    model: str | Path, *, device: str = "auto", cores: int | None = None, trust_code: bool = False
) -> Model:
    """Read an exported folder once, to `transcribe` and `align` on `cores`, by default all."""
    if cores is not None and cores < 1:
        raise WerflowError(f"cores is at least 1, not {cores}.")
    return Model(open_export(model), device, cores or len(usable_cpus()), trust_code)
