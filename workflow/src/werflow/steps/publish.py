"""An experiment's results other than its scores."""

import shutil
from dataclasses import replace
from pathlib import Path
from statistics import median

from werflow.alignment.folder import write_alignments
from werflow.alignment.results import AlignedChunk
from werflow.common.files import read_json
from werflow.common.screen import screen
from werflow.corpus.audio import opened
from werflow.corpus.normalise import Spelling, Token
from werflow.corpus.segment_files import read_segments
from werflow.decoding.lattices import join_lattices
from werflow.engine.inputs import File, Manifest
from werflow.engine.layout import RESULTS
from werflow.engine.step import Files, Job, Result, Unkeyed, Value
from werflow.export.writing import write_export
from werflow.lang import perplexity
from werflow.lang.folder import LangFiles, write_lang
from werflow.lang.phones import Phones
from werflow.steps.base import KaldiStep, kaldi, named_paths, optional, paths
from werflow.steps.features import Table
from werflow.steps.gmm import Gmm
from werflow.steps.words import ChunkText, GraphWords, Units, in_units
from werflow.training.outputs import save_output
from werflow.training.selection import publish_model
from werflow_runtime.bandwidth import bandwidths
from werflow_runtime.manifest import Stages
from werflow_runtime.phone_set import PhoneSet
from werflow_runtime.segments import Segment


class PublishModel(Result):
    """An experiment's model and its epochs."""

    model: File
    history: File
    training_sets: list[str]

    class Outputs(Files):
        model: File
        epochs: File
        summary: File

    def run(self, out: Outputs, job: Job) -> None:
        publish_model(
            self.model.path,
            self.history.path,
            self.training_sets,
            out=out.model.path,
            epochs=out.epochs.path,
            summary=out.summary.path,
        )


class SaveOutput(Result):
    """A network's output for a whole set, as ark and scp."""

    scores: list[File]

    class Outputs(Files):
        ark: File
        scp: File

    def run(self, out: Outputs, job: Job) -> None:
        save_output(paths(self.scores), out.ark.path, out.scp.path, job.destinations["ark"])


class Lattices(Result, KaldiStep):
    """A set's lattices, after any rescoring, in one archive."""

    chunks: list[File]

    class Outputs(Files):
        lattices: File

    def run(self, out: Outputs, job: Job) -> None:
        join_lattices(kaldi(job), paths(self.chunks), out.lattices.path)


class Lang(Result):
    """The symbols, lexicon and model with which Kaldi's tools read an experiment's lattices."""

    words: File
    gmm: Gmm
    vocabulary: GraphWords
    phones: Phones

    class Outputs(Files):
        folder: File
        words: File
        phones: File
        lexicon: File
        model: File
        tree: File

    def run(self, out: Outputs, job: Job) -> None:
        files = LangFiles(*paths([out.words, out.phones, out.lexicon, out.model, out.tree]))
        write_lang(
            self.phones, self.vocabulary.read().lexicon, self.words.path, *self.gmm.files(), files
        )


class Arpa(Result):
    """The largest LM that was estimated from the user's text."""

    lm: File

    class Outputs(Files):
        lm: File

    def run(self, out: Outputs, job: Job) -> None:
        shutil.copyfile(self.lm.path, out.lm.path)


class Perplexity(Result):
    """The perplexity and OOV rate of each dev and test set, under the LMs made from text."""

    lms: dict[str, File]
    text: dict[str, Manifest[list[str]]]
    """Each set's transcripts."""
    units: Units | None

    class Outputs(Files):
        table: File

    def run(self, out: Outputs, job: Job) -> None:
        sets = {
            name: list(in_units(map(str.split, lines.read()), self.units))
            for name, lines in self.text.items()
        }
        measured = {name: perplexity.measure(lm.path, sets) for name, lm in self.lms.items()}
        out.table.path.write_text(perplexity.table(measured), encoding="utf-8")


class AlignedFiles(Value):
    """The files of a chunk that has been aligned, with the features that judge how well."""

    alignments: File
    transcripts: ChunkText
    features: File


class Written(Value):
    """Transcripts as they were before normalising."""

    text: Manifest[dict[str, str]]
    spelling: Spelling

    def tokens(self, parts: list[Segment]) -> dict[str, list[Token]]:
        normaliser = self.spelling.normaliser()
        written = self.text.read() | {part.id: part.written or "" for part in parts}
        return {key: normaliser.tokens(text) for key, text in written.items()}


def _within(whole: Segment, part: Segment) -> Segment:
    """A part of a long recording, under the recording's speaker if it has one."""
    speaker = part.id if whole.speaker == whole.id else whole.speaker
    return replace(whole, id=part.id, speaker=speaker, span=part.span)


class Alignments(Result, KaldiStep):
    """A set's word and phone times: a TextGrid for each recording, and CTM files."""

    chunks: list[AlignedFiles]
    model: File
    segments: Manifest[list[Segment]]
    phones: Phones
    written: Written | None
    is_dev: bool
    """The report reads a dev set's, and is made even if none of it aligns."""
    threads: Unkeyed[int] = 8

    class Outputs(Files):
        folder: File
        words: File
        phones: File
        quality: File

    def run(self, out: Outputs, job: Job) -> None:
        chunks = (
            AlignedChunk(chunk.alignments.path, chunk.transcripts.read(), chunk.features.path)
            for chunk in self.chunks
        )
        files = (chunk.transcripts.cut for chunk in self.chunks)
        parts = [s for file in files if file for s in read_segments(file.path) if s.part_of]
        places = {place.id: place for place in self.segments.read()}
        places |= {part.id: _within(places[str(part.part_of)], part) for part in parts}
        segments, folder = list(places.values()), out.folder.path
        written = self.written.tokens(parts) if self.written else None
        model, phones = self.model.path, self.phones
        if failed := write_alignments(
            kaldi(job),
            phones,
            model,
            chunks,
            segments,
            folder,
            written=written,
            may_all_fail=self.is_dev,
        ):
            screen.say(
                f"Warning: {len(failed)} of {len(segments)} utterances, such as {failed[0]!r}, "
                f"could not be aligned. {job.destinations['quality']} lists them."
            )


class Export(Result, KaldiStep):
    """An experiment as one folder, for `werflow transcribe`, `werflow align` and the runtime."""

    files: dict[str, File]
    """The files to copy, by their names in the export."""
    weights: File
    own_code: dict[str, File]
    """The user's code, by its names in `code.zip`."""
    stages: Stages
    calibration: File | None
    dev: Table
    dev_audio: Manifest[list[Segment]]
    """Speech on which the ONNX files are checked."""
    training_audio: Manifest[list[Segment]] | None
    """Speech whose bandwidth is recorded. None if the model reads stored features."""
    tree: File | None
    """The graph's, if that was made here."""
    phone_set: PhoneSet | None
    """What new words are pronounced with, if the graph can take them."""

    class Outputs(Files):
        folder: File
        manifest: File

    def _measured(self) -> dict[str, object]:
        tuned = read_json(self.weights.path)
        speech = self.training_audio.read() if self.training_audio else []
        hertz = bandwidths(speech, opened).values()
        rates = [s.features.sample_rate or 0 for s in self.stages.front_ends.values()]
        return {
            "lm_weight": tuned["lm_weight"],
            "penalty": tuned["penalty"],
            "calibration": read_json(self.calibration.path) if self.calibration else None,
            "bandwidth": min(median(hertz), max(rates) / 2) if hertz else None,
        }

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.export.portable import PortableModel

        folder, files, code = out.folder.path, named_paths(self.files), named_paths(self.own_code)
        tree, table, audio = optional(self.tree), self.dev.stored(), self.dev_audio.read()
        model = PortableModel(self.stages, files, tree, self.phone_set, table, audio)
        unportable = model.write(folder, kaldi(job))
        write_export(folder, self.stages, self._measured(), files, code, unportable)


class Upload(Result):
    """The results, sent to the bucket that the config's `upload` names."""

    files: list[File]
    upload: str

    class Outputs(Files):
        manifest: File

    def run(self, out: Outputs, job: Job) -> None:
        from werflow.remote.storage import upload

        # The manifest's name here is its name in the bucket, which an output's scratch name is not.
        manifest = job.scratch / Path(job.destinations["manifest"]).name
        files = [
            file
            for path in paths(self.files)
            for file in (sorted(path.glob("[!.]*")) if path.is_dir() else [path])
        ]
        sent = upload(Path(RESULTS), files, self.upload, manifest)
        shutil.copyfile(manifest, out.manifest.path)
        screen.say(f"{self.upload}: {len(sent)} sent, {len(files) - len(sent)} already there.")
