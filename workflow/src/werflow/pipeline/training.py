"""From chunks of features and labels to a trained network, a chunk and an epoch at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.config.data import MAIN_STREAM
from werflow.config.epoch import Epoch, Steering
from werflow.corpus import chunks
from werflow.corpus.folders import find_audio
from werflow.engine.code import Code
from werflow.engine.inputs import Bulk, File
from werflow.engine.layout import RESULTS
from werflow.pipeline.data.sets import GMM_STREAM, VARIANT, Chunk, Corpus
from werflow.pipeline.features import features
from werflow.pipeline.hmm import Hmm, gmm_of
from werflow.pipeline.networks import cuda_sources, network_code
from werflow.pipeline.pretrained import encoded, encoder_tops
from werflow.pipeline.sequence import AllowedPaths, CtcTargets, SequenceTargets
from werflow.steps import training as steps
from werflow.steps.features import ChunkAlignments, MakeChunk, Statistics, Table
from werflow.training.progress import Progress


@dataclass(frozen=True)
class TaughtChunk:
    """A chunk of untranscribed audio, with the paths that a teacher allows through its segments."""

    chunk: Chunk
    paths: AllowedPaths


@dataclass(frozen=True)
class Supervision:
    """What a network is to learn of each chunk."""

    corpus: Corpus
    hmm: Hmm
    sequence: SequenceTargets | None
    """None where it learns a label for each frame."""
    taught: Sequence[TaughtChunk] = ()
    aligner: "TrainedModel | None" = None
    """An earlier network, whose scores align the frames in place of the GMM's."""

    def _aligning_scores(self, chunk: Chunk) -> File | None:
        outputs = self.corpus.config.decoded_outputs
        return self.aligner.forward(chunk, outputs[0], to_align=True) if self.aligner else None

    def _alignments(self, chunk: Chunk, label: str) -> ChunkAlignments:
        if scores := self._aligning_scores(chunk):
            return gmm_of(self.hmm).alignments(chunk, scores)
        return self.hmm.alignments(chunk, label)

    def _targets(self, sequence: SequenceTargets, chunk: Chunk, timing: File) -> File:
        """A chunk's targets. Copies at other speeds stretch one alignment to their `timing`."""
        if isinstance(sequence, CtcTargets):
            return sequence.of(chunk)
        for taught in self.taught:
            if (taught.chunk.set, taught.chunk.number) == (chunk.set, chunk.number):
                return sequence.of(chunk, taught.paths, timing)
        plain = chunk.unperturbed
        paths = sequence.aligned(plain, self._aligning_scores(plain))
        return sequence.of(chunk, paths, timing if chunk.speed != 1 or self.aligner else None)

    def _features(self, chunk: Chunk, stream: str, labelled: bool) -> File:
        if stream in self.corpus.config.adapted_streams:
            return gmm_of(self.hmm).features(chunk, transcribed=labelled)
        make = encoded if stream in self.corpus.config.encoded_streams else features
        return make(self.corpus, chunk, stream)

    def table(self, chunk: Chunk, labelled: bool = True) -> Table:
        config, at = self.corpus.config, chunk.wildcards
        labels = config.label_streams if labelled else {}
        streams = {name: self._features(chunk, name, labelled) for name in config.feature_streams}
        sequence, timing = self.sequence, next(iter(streams.values()))
        targets = {name: self._targets(sequence, chunk, timing) for name in labels if sequence}
        if not (labelled or chunk.segments) and chunk.set in config.labelled_sets:
            at["set"] = f"{chunk.set}{VARIANT}decoded"
        made = MakeChunk(
            at=at,
            size=chunk.frames,
            features=streams,
            input_step=config.input_step,
            labels={label: self._alignments(chunk, label) for label in labels if not targets},
            targets=targets,
            units={label: stream.unit for label, stream in labels.items()},
            compact=sorted(filter(self.corpus.compact, config.feature_streams)),
        ).out
        return Table(frames=made.frames, index=made.index)


@dataclass(frozen=True)
class TrainedModel:
    """A trained network."""

    weights: File
    history: File
    networks: Code
    supervision: Supervision

    @property
    def frame_shift(self) -> float:
        """The seconds from one frame of its decoded output to the next."""
        corpus = self.supervision.corpus
        return round(
            corpus.frame_shift * (corpus.config.subsampling if self.supervision.sequence else 1), 6
        )

    def decoded_table(self, chunk: Chunk) -> Table:
        """The table that a chunk is decoded from."""
        config = self.supervision.corpus.config
        # A dev set is decoded from the table that validation reads, unless its text shaped that.
        labelled = chunk.set in config.labelled_sets and not config.adapted_streams
        labelled &= (
            not chunk.segments
            and (chunk.set, chunk.number) not in self.supervision.corpus.cut_by_text
        )
        return self.supervision.table(chunk, labelled)

    def forward(
        self, chunk: Chunk, output: str, to_align: bool = False, packed: bool = True
    ) -> File:
        return (steps.ForwardLabelled if to_align else steps.ForwardChunk)(
            at=({} if to_align else {"output": output}) | chunk.wildcards,
            size=chunk.frames,
            model=self.weights,
            table=self.supervision.table(chunk) if to_align else self.decoded_table(chunk),
            output=output,
            packed=packed and not to_align,
            networks=self.networks,
            device=self.supervision.corpus.config.device,
        ).out.scores


def chunks_per_epoch(corpus: Corpus) -> int:
    config, names = corpus.config, corpus.config.use.learnt_from
    given = [config.datasets[name].chunks for name in names]
    rest = sum(corpus.frames(name) for name, count in zip(names, given, strict=True) if not count)
    if config.encoder:
        rest *= 4 // config.input_step
    # A chunk is held in memory, and frames of an encoder or of samples are wide.
    wide = any(each.type in ("encoder", "waveform") for each in corpus.streams.values())
    count = chunks.training_chunks(rest * len(corpus.speeds), may_grow=not wide)
    count += sum(filter(None, given))
    utterances = sum(len(corpus.utterances(name)) for name in names)
    if corpus.cut_by_text:  # no more than they will be cut into
        utterances = max(utterances, corpus.frames(*names) // chunks.MINUTE)
    return min(max(count, config.train.validations), utterances)


def given_files(corpus: Corpus) -> tuple[dict[str, File], dict[str, File]]:
    """Pretrained weights by network, and counts by label stream."""
    config, file = corpus.config, corpus.survey.file
    starts = {name: config.train.of(name).pretrained for name in config.model.networks}
    return (
        {name: file(path) for name, path in starts.items() if path},
        {name: file(each.counts) for name, each in config.label_streams.items() if each.counts},
    )


def _start(
    supervision: Supervision, statistics: File, networks: Code, earlier: TrainedModel | None
) -> File:
    corpus = supervision.corpus
    config, (pretrained, counts) = corpus.config, given_files(corpus)
    denominator = supervision.sequence.denominator if supervision.sequence else None
    pretrained = encoder_tops(corpus, statistics) | pretrained
    return steps.InitModel(
        model=corpus.model,
        networks=networks,
        features={stream: corpus.feature_settings(stream) for stream in config.feature_streams},
        gmm_features=corpus.feature_settings(GMM_STREAM) if config.adapted_streams else None,
        seed=config.seed,
        statistics=statistics,
        counts=counts,
        denominator=denominator.graph if denominator else None,
        pretrained=dict.fromkeys(config.model.networks, earlier.weights) if earlier else pretrained,
    ).out.checkpoint


def _audio_files(corpus: Corpus, key: str, folders: list[str]) -> list[File]:
    files = list[File]()
    for folder in (Path(name).expanduser() for name in folders):
        try:
            files += [corpus.survey.file(found.path) for found in find_audio(folder)]
        except WerflowError:
            raise WerflowError(
                f"train.corrupt.{key}: {folder} is not a folder with readable audio files in it."
            ) from None
    return files


def _recordings(corpus: Corpus) -> File | None:
    """The user's noises and rooms, if there are any."""
    given = corpus.config.train.corrupt
    if not (given.noise or given.rooms) or MAIN_STREAM not in corpus.config.feature_streams:
        return None
    return steps.NoiseAndRooms(
        noises=_audio_files(corpus, "noise", given.noise),
        rooms=_audio_files(corpus, "rooms", given.rooms),
        features=corpus.feature_settings(MAIN_STREAM),
    ).out.recordings


def _epochs(
    name: str,
    supervision: Supervision,
    networks: Code,
    checkpoint: File,
    statistics: File,
    tables: Bulk,
) -> tuple[list[File], list[File]]:
    """The checkpoint and the history at every validation."""
    corpus, config = supervision.corpus, supervision.corpus.config
    train, count, steering = config.train, chunks_per_epoch(corpus), Steering.of(config)
    progress = Progress(name, train.epochs, count, f"{RESULTS}/{name}/metrics.jsonl")
    train_chunk = partial(
        steps.TrainChunk,
        size=corpus.frames(*config.use.learnt_from) * len(corpus.speeds) // count,
        threads=train.threads,
        statistics=statistics,
        tables=tables,
        recordings=_recordings(corpus),
        networks=networks,
        kernels=cuda_sources(corpus),
        progress=progress,
    )
    validate = partial(
        steps.Validate,
        size=corpus.frames(*config.use.dev),
        threads=train.threads,
        dev={
            each: list(map(supervision.table, corpus.labelled_chunks(each)))
            for each in config.use.dev
        },
        steering=steering,
        networks=networks,
        device=config.device,
        progress=progress,
        warn=not config.from_kaldi,
    )
    stops = {math.ceil(count * (n + 1) / train.validations) for n in range(train.validations)}
    kept, histories = list[File](), list[File]()
    for number in range(1, train.epochs + 1):
        epoch = Epoch.of(config, number, count)
        for chunk in range(1, count + 1):
            at, history = {"epoch": number, "chunk": chunk}, histories[-1] if histories else None
            checkpoint = train_chunk(
                at=at,
                checkpoint=checkpoint,
                history=history if steering.active else None,
                train=epoch,
                chunk=chunk,
                fresh=chunk == 1 or chunk - 1 in stops,
            ).out.checkpoint
            if chunk in stops:
                checkpoint = steps.KeepCheckpoint(at=at, checkpoint=checkpoint).out.checkpoint
                kept.append(checkpoint)
                histories.append(
                    validate(at=at, checkpoint=checkpoint, history=history).out.history
                )
    return kept, histories


def train(
    name: str, corpus: Corpus, supervision: Supervision, start: TrainedModel | None = None
) -> TrainedModel:
    config, networks = corpus.config, network_code(corpus)
    stored: dict[str, list[Table]] = {}
    transcribed = [
        c for each in config.use.train for c in corpus.copies(corpus.labelled_chunks(each))
    ]
    taught = corpus.copies([taught.chunk for taught in supervision.taught])
    for chunk in [*transcribed, *taught]:
        stored.setdefault(chunk.copy, []).append(supervision.table(chunk))
    tables = [table for copy in stored.values() for table in copy]
    statistics = Statistics(
        indexes={copy: [table.index for table in each] for copy, each in stored.items()},
        filtered=sorted({chunk.copy for chunk in taught}),
        max_unaligned=config.max_unaligned,
        # Given alignments are counted while planning, and LF-MMI's losses have a list of their own.
        warn=not config.from_kaldi and config.model.objective != "lfmmi",
    ).out.statistics
    first, frames = (
        _start(supervision, statistics, networks, start),
        Bulk([t.frames for t in tables]),
    )
    kept, (*_, history) = _epochs(name, supervision, networks, first, statistics, frames)
    best = steps.SelectModel(
        checkpoints=kept, history=history, average=config.train.average, last=config.decodes_last
    )
    weights = best.out.model
    if config.priors == "posteriors":
        weights = steps.EstimatePriors(
            model=weights,
            tables=tables,
            outputs=config.model.prior_outputs,
            networks=networks,
            device=config.device,
        ).out.model
    return TrainedModel(weights, history, networks, supervision)
