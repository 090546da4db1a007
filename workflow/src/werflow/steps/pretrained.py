"""Steps that run a pretrained model."""

from pathlib import Path

from werflow.common.files import read_json, write_json
from werflow.corpus.features import Perturbation, waveforms
from werflow.engine.inputs import File
from werflow.engine.step import Files, Job, Step
from werflow.kaldi.ark import write_ark
from werflow.models.pretrained.adapters import adapter_among
from werflow.models.pretrained.states import read_repeated
from werflow.steps.segments import ChunkSegments
from werflow.steps.training import Device, wants_gpu


def folder_of(files: dict[str, File]) -> Path:
    return files["config.json"].path.parent


class ModelStep(Step):
    """A step that runs a pretrained model on one device."""

    device: Device

    def gpus(self, offered: bool) -> int:
        return int(wants_gpu(self.device, offered))


class CutEncoder(Step):
    """A pretrained encoder as one file, without the layers above the last one used."""

    files: dict[str, File]
    layers: list[int]
    precision: str

    class Outputs(Files):
        encoder: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.models.pretrained.encoder import write_encoder

        folder, adapter = folder_of(self.files), adapter_among(f.path for f in self.files.values())
        write_encoder(folder, self.layers, self.precision, out.encoder.path, adapter)


class EncodeChunk(ModelStep):
    """The encoder's layers for a chunk, every 20 ms."""

    encoder: File
    segments: ChunkSegments
    sample_rate: int
    perturb: Perturbation | None

    class Outputs(Files):
        states: File
        frames: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.models.pretrained.encoder import StoredEncoder
        from werflow.training.device import computing

        segments, rate = self.segments.read(), self.sample_rate
        keys = [segment.id for segment in segments]
        with computing(self.device, job.threads) as device:
            encoder = StoredEncoder(self.encoder.path, device)
            samples = waveforms(segments, rate, self.perturb)
            write_json(out.frames.path, encoder.write(out.states.path, keys, samples, rate))


class RepeatFrames(Step):
    """The encoder's output repeated to a frame every 10 ms, as frame labels have."""

    states: File
    frames: File

    class Outputs(Files):
        features: File

    def run(self, out: Outputs, job: Job) -> None:
        write_ark(out.features.path, read_repeated(self.states.path, read_json(self.frames.path)))


class EncoderTop(Step):
    """The encoder's top layers, as the start of a network that fine-tunes them."""

    encoder: File
    statistics: File
    network: str
    stream: str

    class Outputs(Files):
        weights: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.models.pretrained.encoder import write_top

        encoder, statistics = self.encoder.path, self.statistics.path
        write_top(encoder, statistics, self.network, self.stream, out.weights.path)
