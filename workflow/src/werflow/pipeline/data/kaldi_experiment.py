"""An existing Kaldi experiment: where its HMM, alignments and graph are, and whether they fit."""

from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.config.experiment import Experiment
from werflow.kaldi.transitions import Transitions
from werflow.kaldi.vectors import read_symbols
from werflow.pipeline.data.sets import Corpus
from werflow.pipeline.data.survey import GivenAlignment, Survey

CHAIN = (
    "a chain model, whose frames are subsampled. Use the alignments of the GMM that it was "
    "trained from, such as tri3: with that GMM's graph, or with `model: chain` and the chain graph."
)


def _graph_folder(config: Experiment, name: str) -> Path:
    path = Path(config.datasets[name].graph or config.graph or "").expanduser()
    return path.parent if path.name == "HCLG.fst" else path


def brings_chain_graph(config: Experiment, survey: Survey) -> bool:
    """Whether the given graph lies in the folder of a chain model, as Kaldi's recipes put it."""
    model = _graph_folder(config, config.use.dev[0]).parent / "final.mdl"
    try:
        return config.from_kaldi and model.is_file() and survey.transitions(model).chain
    except WerflowError:  # the checks report it, if the model is needed
        return False


class KaldiExperiment:
    """The files of a Kaldi experiment that a config names, and the checks that they fit."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.config, self.survey = corpus, corpus.config, corpus.survey

    def alignment_folder(self, name: str, label: str) -> Path:
        given = self.config.datasets[name].alignments
        assert given
        return Path(given if isinstance(given, str) else given[label]).expanduser()

    def model_path(self, label: str | None) -> Path:
        """The model behind a label stream, or else behind the first stream of pdfs."""
        streams = self.config.label_streams
        label = label or min(streams, key=lambda name: streams[name].unit)
        return self.alignment_folder(self.config.use.train[0], label) / "final.mdl"

    def transitions(self, label: str | None) -> Transitions:
        return self.survey.transitions(self.model_path(label))

    @property
    def chain_folder(self) -> Path:
        """Where LF-MMI's `tree` and `final.mdl` are."""
        given = self.config.lfmmi.dir
        return (
            Path(given).expanduser() if given else self.graph_folder(self.config.use.dev[0]).parent
        )

    def decoder_path(self, label: str | None) -> Path:
        """The model whose transition ids the graph has."""
        chain = self.config.model.objective == "lfmmi"
        return self.chain_folder / "final.mdl" if chain else self.model_path(label)

    def graph_folder(self, name: str) -> Path:
        return _graph_folder(self.config, name)

    def check(self) -> None:
        problems = self.survey.problems
        for label in self.config.label_streams:
            for name in self.config.labelled_sets:
                folder = self.alignment_folder(name, label)
                with problems.collect():
                    self._check_model(folder / "final.mdl", label)
                with problems.collect():
                    self._check_alignments(name, folder)
        if self.config.model.objective == "lfmmi":
            self._check_chain()
        for output in self.config.model.outputs.values():
            for name in self.config.decoded_sets if output.decode else []:
                with problems.collect():
                    self._check_graph(self.graph_folder(name), output.priors)

    def _check_model(self, path: Path, label: str | None) -> None:
        transitions = self.survey.transitions(path)
        factor = path.with_name("frame_subsampling_factor")
        if transitions.chain or (factor.exists() and factor.read_bytes().strip() != b"1"):
            raise WerflowError(f"{path} is {CHAIN}")
        if transitions.digest != self.transitions(label).digest:
            raise WerflowError(
                f"{path} and {self.model_path(label)} are different HMMs. Make the alignments "
                "of every set, and the graph, from one model."
            )

    def _check_chain(self) -> None:
        folder, subsampling = self.chain_folder, self.config.model.subsampling
        model, factor = folder / "final.mdl", folder / "frame_subsampling_factor"
        if not ((folder / "tree").exists() and self.survey.transitions(model).chain):
            raise WerflowError(
                f"{folder} has no chain `tree` and `final.mdl`. LF-MMI needs a graph that was made "
                "from them, and their folder as `lfmmi.dir` if it is not the one above the graph's."
            )
        if self.survey.transitions(model).size("phone") != self.transitions(None).size("phone"):
            raise WerflowError(
                f"{model} and {self.model_path(None)} have different phones. Give the alignments "
                "of the GMM that the chain tree was built from."
            )
        if factor.exists() and (made_for := factor.read_text().strip()) != str(subsampling):
            raise WerflowError(
                f"{factor} is {made_for}, but the model's output has a frame for every "
                f"{subsampling}. Set model.networks.subsample.factor."
            )

    def _check_alignments(self, name: str, folder: Path) -> None:
        alignments = self.survey.alignments(folder)
        ids = [utterance.id for utterance in self.corpus.utterances(name)]
        missing = [key for key in ids if key not in alignments]
        if len(missing) == len(ids):
            raise WerflowError(
                f"{folder} and {self.corpus.location(name)} share no utterance (one has "
                f"{next(iter(alignments), 'none')!r}, the other {ids[0]!r}). "
                "Are they of the same set?"
            )
        if missing:
            message = (
                f"{folder}: {len(missing)} of {len(ids)} utterances, such as {missing[0]!r}, "
                "have no alignment"
            )
            if len(missing) > self.config.max_unaligned * len(ids):
                self.survey.problems.error(f"{message}. Align them, or raise `max_unaligned`.")
            else:
                self.survey.problems.warn(
                    f"{message}, and are left out of training and validation."
                )
        for stream in self.corpus.streams:
            if not self.corpus.pipe(name, stream):
                self._check_lengths(name, stream, alignments)
        limit = len(self.survey.transitions(folder / "final.mdl").pdf)
        for key, alignment in alignments.items():
            if not 0 < alignment.lowest <= alignment.highest < limit:
                raise WerflowError(
                    f"{alignment.file}: utterance {key!r} has transition ids outside the 1 to "
                    f"{limit - 1} of {folder / 'final.mdl'}. Were they made by different HMMs?"
                )

    def _check_lengths(self, name: str, stream: str, alignments: dict[str, GivenAlignment]) -> None:
        source = self.corpus.source(name, stream)
        slack = 0 if source.dim else 3  # audio's frames are only estimated
        for key, item in source.items.items():
            if (alignment := alignments.get(key)) and abs(item.frames - alignment.frames) > slack:
                thirds = abs(item.frames - 3 * alignment.frames) <= 2 + slack
                cause = (
                    f"They seem to be from {CHAIN}"
                    if thirds
                    else "Were the alignments made from other features?"
                )
                self.survey.problems.error(
                    f"{item.place}: utterance {key!r} has {item.frames} frames but "
                    f"{alignment.frames} labels in {alignment.file}. {cause}",
                    f"{name} lengths",
                )

    def _check_graph(self, folder: Path, label: str | None) -> None:
        path = folder / "HCLG.fst"
        labels = self.survey.graph_labels(path)
        if labels.last_word not in read_symbols(folder / "words.txt"):
            raise WerflowError(
                f"{folder / 'words.txt'} lacks word {labels.last_word} of {path}. Copy in the "
                "words.txt that the graph was made with."
            )
        if label and self.config.label_streams[label].unit != "pdf":
            raise WerflowError(
                f"model: an output that predicts {label!r} (phones) cannot be decoded."
            )
        # In another HMM's numbering, the graph's self-loops are not self-loops.
        hmm = self.survey.transitions(model := self.decoder_path(label))
        is_loop = hmm.self_loop
        fits = labels.last_transition < len(is_loop)
        if not fits or (labels.self_loops and is_loop[labels.self_loops].mean() < 0.9):
            raise WerflowError(
                f"{path} and {model} are from different HMMs. Make the graph "
                "and the alignments from one model."
            )
        beside = folder.parent / "final.mdl"
        if beside.exists() and self.survey.transitions(beside).digest != hmm.digest:
            self.survey.problems.warn(
                f"{beside}, beside the graph, is another HMM than {model}. "
                "Make sure that the graph was made from the latter."
            )
