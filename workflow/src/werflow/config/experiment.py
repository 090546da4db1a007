"""One experiment's complete settings."""

from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from werflow.common.errors import suggest
from werflow.config.base import Name, Section
from werflow.config.data import (
    MAIN_STREAM,
    Dataset,
    Features,
    Labelling,
    Labels,
    Language,
    Split,
    Use,
)
from werflow.config.lm import GraphLm
from werflow.config.model import ModelConfig
from werflow.config.networks import LayeredOptions
from werflow.config.normalise import Normalise
from werflow.config.pretrained import Encoder, NeuralLm
from werflow.config.recognition import Decode, GmmSettings, Lfmmi, ScoreSettings
from werflow.config.refinement import Perturb, Rescore
from werflow.config.train import Train

LEAST_EFFORT, MOST_EFFORT = 0.01, 100
BUILT_IN_LABELS = {"pdf": Labels(unit="pdf"), "phone": Labels(unit="phone")}


def _subwords(given: object) -> object:
    if isinstance(given, bool) or given == "auto" or (isinstance(given, int) and 0 < given < 2**20):
        return given
    raise ValueError(f"expected true, false, auto or a number of units, not {given!r}.")


def _sounds(given: object) -> object:
    """A table of sounds, in which no value is silence. YAML reads `no` and `on` as booleans."""
    if not isinstance(given, dict):
        return given
    for group, phones in given.items():
        if not str(group).strip() or str(group) != str(group).lower() or isinstance(phones, bool):
            raise ValueError(f"write {group!r} in small letters, and quote it and its phones.")
    return {str(group): "" if phones is None else phones for group, phones in given.items()}


class Experiment(Section):
    datasets: dict[Name, Dataset]
    """Sets by name. A path alone stands for `{dir: PATH}`."""
    split: Split = Split()
    """How a corpus is dealt among the sets that have a `part`."""
    use: Use = Use()
    """The role of each set."""
    teacher: str | None = None
    """The experiment that labels `use.untranscribed`. Default: this one, trained without it."""
    labelling: Labelling = Labelling()
    """How untranscribed audio is labelled."""
    language: Language | None = None
    """A code such as `en`, `tr` or `pt-BR`. With it, text is normalised."""
    normalise: Normalise = Normalise()
    """How transcripts, the LM's text and hypotheses are normalised. It needs `language`."""
    lexicon: str | None = None
    """Pronunciations, in Kaldi's or CMUdict's form. Default: words are spelled by their letters."""
    sounds: Annotated[dict[str, str], BeforeValidator(_sounds)] = Field(default_factory=dict)
    """Without a lexicon: the phones of letters, digraphs or accents, as in `{ch: tʃ, h: ""}`."""
    g2p: bool = True
    """Pronounce words that `lexicon` lacks. With no `language`, it must have 10,000 words."""
    subwords: Annotated[bool | int | Literal["auto"], BeforeValidator(_subwords)] = "auto"
    """Search over parts of words: `true`, their number, or `auto` if many dev words are OOV."""
    lm: Annotated[str | GraphLm | None, BeforeValidator(GraphLm.unless_path)] = None
    """An ARPA file, or `{text: [...]}` to estimate one. Default: from the training text alone."""
    lm_order: int = Field(default=3, ge=1, le=6)
    """The order of an LM that is estimated here."""
    graph: str | None = None
    """A Kaldi graph directory (`HCLG.fst`, `words.txt`). It goes with `alignments`."""
    max_unaligned: float = Field(default=0.1, ge=0, le=1)
    """The share of a training set, or of a set with given `alignments`, that may have none."""
    features: Features = Features()
    """The feature stream named `features`, which the presets read."""
    streams: dict[Name, Features] = Field(default_factory=dict)
    """Further feature streams by name, with the keys of `features`."""
    encoder: Encoder | None = None
    """A pretrained speech encoder, for `model: pretrained` or features of type `encoder`."""
    labels: dict[Name, Labels] = Field(default_factory=dict)
    """Label streams by name, beside the built-in `pdf` and `phone`."""
    gmm: GmmSettings = GmmSettings()
    """The GMMs that are trained when no `alignments` are given."""
    lfmmi: Lfmmi = Lfmmi()
    """The tree and the denominator of a model with `cost_lfmmi`, such as `chain`."""
    model: ModelConfig
    """A preset, `preset:` with changes, or a description. Default: `chain`; `mlp` with a GMM's
    `graph`."""
    effort: float = Field(default=1, ge=LEAST_EFFORT, le=MOST_EFFORT)
    """About how many times as long to train: `chain`, `ctc` and `pretrained` get a wider network
    and more epochs."""
    seed: int = Field(default=1234, ge=0, lt=2**63)
    """Seeds the weights, the order of the data and dropout."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where networks run. `auto` takes CUDA if there is a GPU."""
    train: Train = Train()
    """Training."""
    perturb: Perturb = Perturb()
    """Changed copies of the training audio."""
    realign: int = Field(default=0, ge=0, le=10)
    """Further rounds of training, each from the last one's weights and on its alignments."""
    priors: Literal["counts", "posteriors"] = "counts"
    """`posteriors` takes the priors from the trained network's mean output on training data."""
    decode: Decode = Decode()
    """Lattice generation."""
    rescore: Rescore | None = None
    """Lattice rescoring."""
    neural_lm: NeuralLm | None = None
    """A pretrained language model, which rescores after any n-gram. Its share is chosen on dev."""
    baseline: str | None = Field(default=None, min_length=1)
    """A CTC or Whisper model's hub name or folder. Its own transcripts are scored in `wer.txt`."""
    runtime: bool = False
    """Also score what `werflow-runtime` gives from the export, as `NAME.runtime` in `wer.txt`."""
    conditions: bool = False
    """Also score dev under noise, echo and a telephone line, for the report."""
    curve: list[Annotated[float, Field(gt=0, lt=1)]] = Field(default_factory=list)
    """Also train on these shares of the training sets, for the errors against minutes."""
    score: ScoreSettings = ScoreSettings()
    """Scoring."""

    @property
    def test_sets(self) -> list[str]:
        if self.use.test is None:
            return ["test"] if "test" in self.datasets else []
        return self.use.test

    @property
    def labelled_sets(self) -> list[str]:
        return list(dict.fromkeys([*self.use.train, *self.use.dev]))

    @property
    def decoded_sets(self) -> list[str]:
        return list(dict.fromkeys([*self.use.dev, *self.test_sets]))

    @property
    def used_sets(self) -> list[str]:
        return list(dict.fromkeys([*self.use.train, *self.decoded_sets]))

    @property
    def read_sets(self) -> list[str]:
        """The used sets, and the untranscribed ones."""
        return list(dict.fromkeys([*self.used_sets, *self.use.untranscribed]))

    @property
    def can_teach(self) -> bool:
        """Whether it can label untranscribed audio, or learn from such labels."""
        stored = self.from_kaldi or any(s.type == "kaldi" for s in self.feature_streams.values())
        plain = self.decoded_outputs and not (stored or self.adapted_streams)
        return self.model.objective == "lfmmi" and bool(plain)

    @property
    def decodes_last(self) -> bool:
        """Whether the last checkpoint is decoded. LF-MMI's dev loss turns before its errors do."""
        runs_out = self.train.decay == "cosine" and not self.train.patience
        return runs_out and self.model.objective == "lfmmi"

    @property
    def from_kaldi(self) -> bool:
        """Whether the HMM, alignments and graph are the user's."""
        return bool(self.graph) or any(self.datasets[s].alignments for s in self.labelled_sets)

    @property
    def feature_streams(self) -> dict[str, Features]:
        known = {MAIN_STREAM: self.features, **self.streams}
        return {name: known[name] for name in self.model.feature_streams}

    @property
    def label_streams(self) -> dict[str, Labels]:
        known = BUILT_IN_LABELS | self.labels
        return {name: known[name] for name in self.model.label_streams}

    @property
    def adapted_streams(self) -> list[str]:
        return [name for name, stream in self.feature_streams.items() if stream.type == "fmllr"]

    @property
    def encoded_streams(self) -> list[str]:
        return [name for name, stream in self.feature_streams.items() if stream.type == "encoder"]

    @property
    def tuned_networks(self) -> dict[str, str]:
        """The networks that are the encoder's top layers, each with the stream that it reads."""
        networks = self.model.networks
        computed = (node.arguments for node in self.model.nodes if node.operation == "compute")
        return {name: read for name, read in computed if networks[name].type == "encoder_top"}

    @property
    def input_step(self) -> int:
        """The 10 ms frames that one frame of the model's input spans."""
        return self.encoder.frame_ms // 10 if self.encoder else 1

    @property
    def subsampling(self) -> int:
        """The 10 ms frames that one frame of the HMM spans."""
        return self.input_step * self.model.subsampling

    @property
    def last_stage(self) -> str:
        return self.gmm.last or ("sat" if self.adapted_streams else "tri")

    @property
    def needs_gmm(self) -> bool:
        """Whether a GMM is trained. CTC needs none, unless one or its output is asked for."""
        asked = self.gmm.last or self.gmm.pronunciations or self.adapted_streams
        return self.model.objective != "ctc" or bool(asked)

    @property
    def needs_whole_words(self) -> bool:
        lms = self.lm, self.rescore and self.rescore.lm
        return self.from_kaldi or bool(self.lexicon) or any(isinstance(lm, str) for lm in lms)

    @property
    def decoded_outputs(self) -> list[str]:
        return [name for name, output in self.model.outputs.items() if output.decode]

    def dropout_of(self, name: str) -> list[float | str]:
        """A network's dropout schedules under `train`. The common one spares softmax layers."""
        given, network = self.train.of(name).dropout, self.model.networks[name]
        if given is None:
            return []
        rates = given if isinstance(given, list) else [given]
        overrides = self.train.networks.get(name)
        if overrides and overrides.dropout is not None:
            return rates
        if not isinstance(network, LayeredOptions):
            return []
        named = network.each("activation") if hasattr(network, "activation") else []
        if "softmax" in named and (len(rates) == 1 or network.depth == 1):
            return [0 if activation == "softmax" else rates[0] for activation in named]
        return rates

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        faults = self._unknown_names() or self._missing_parts() + self._misfits()
        if faults:
            raise ValueError("\n".join(faults))
        return self

    def _unknown_names(self) -> list[str]:
        streams = [MAIN_STREAM, *self.streams]
        wanted = [
            ("use: no dataset", self.read_sets, self.datasets),
            ("model: no feature stream", self.model.feature_streams, streams),
            ("model: no label stream", self.model.label_streams, BUILT_IN_LABELS | self.labels),
            ("train.networks: no network", self.train.networks, self.model.networks),
            *((f"datasets.{n}: no stream", d.archives, streams) for n, d in self.datasets.items()),
        ]
        return [
            f"{what} is named {name!r}.{suggest(name, known)}"
            for what, names, known in wanted
            for name in names
            if name not in known
        ]

    def _misfits(self) -> list[str]:
        """Refinements that the rest of the config gives nothing to work on."""
        users_of_gmms = {
            "features: `type: fmllr`": self.adapted_streams,
            "gmm.last: this": self.gmm.last,
            "gmm.pronunciations: this": self.gmm.pronunciations,
            "perturb: this": self.perturb.active,
            "realign: this": self.realign,
        }
        needs = "needs GMMs trained here. Remove it, or `graph` and `alignments`."
        replaces, corrupt = self.rescore and self.rescore.replaces, self.train.corrupt
        of_kaldi = {f"{what} {needs}": on and self.from_kaldi for what, on in users_of_gmms.items()}
        faults = of_kaldi | {
            "gmm.features: the GMMs cannot start from fmllr.": self.gmm.features.type == "fmllr",
            "gmm.features: the GMMs cannot use `cmvn: running`.": self.gmm.features.cmvn
            == "running",
            "train.corrupt: it needs `features: {type: fbank, cmvn: running}`.": (
                corrupt.active and self.features.cmvn != "running"
            ),
            "train.corrupt: `noise` and `rooms` need a `share` above 0.": (
                (corrupt.noise or corrupt.rooms) and not corrupt.share
            ),
            "gmm.last: fmllr features need `sat`.": self.adapted_streams
            and self.last_stage != "sat",
            "runtime: it runs no Kaldi experiment, fMLLR, fine-tuning or neural_lm.": self.runtime
            and (self.from_kaldi or self.adapted_streams or self.tuned_networks or self.neural_lm),
            "use.untranscribed: it needs LF-MMI on audio, without fMLLR, as in `model: chain`.": (
                self.use.untranscribed and not self.can_teach
            ),
            "use.untranscribed: such a set has no other role. For the empty turns of a corpus, "
            "add a dataset with `part: untranscribed`.": (
                set(self.use.untranscribed) & set(self.used_sets)
            ),
            "teacher: it needs `use: {untranscribed: [SET]}`.": (
                self.teacher and not self.use.untranscribed
            ),
            "sounds: it needs `language`, and no `lexicon` or `graph`.": self.sounds
            and (self.lexicon or self.from_kaldi or not self.language),
            "normalise: it needs `language`.": self.normalise != Normalise() and not self.language,
            "subwords: they are spelled by letters, and have their own LM. Remove `subwords`, or "
            "`lexicon`, ARPA files and `graph`.": (
                self.subwords not in (False, "auto") and self.needs_whole_words
            ),
            "realign: the model has no decoded output.": self.realign and not self.decoded_outputs,
            "rescore.replaces: name the G.fst of the given graph.": (
                self.rescore and self.from_kaldi and not replaces
            ),
            "rescore.replaces: it goes with a given `graph`.": replaces and not self.from_kaldi,
            "rescore: all sets must share one graph.": (
                self.rescore and any(self.datasets[name].graph for name in self.decoded_sets)
            ),
        }
        every = {**faults, **self._sequence_misfits(), **self._encoder_misfits()}
        return [fault for fault, applies in every.items() if applies]

    def _encoder_misfits(self) -> Mapping[str, object]:
        alone = self.model.sequence_cost and self.encoded_streams == list(self.feature_streams)
        return {
            "features: `type: encoder` needs `encoder: {name: ...}`.": (
                self.encoded_streams and not self.encoder
            ),
            "encoder: the model does not read it. Use `model: pretrained` or `features: encoder`, "
            "or set `encoder: null`.": self.encoder and not self.encoded_streams,
            "encoder.frame_ms: frame labels and other features come every 10 ms. Set it to 10.": (
                self.encoded_streams and self.input_step > 1 and not alone
            ),
            "model: `encoder_top` reads the encoder's stream itself, with no `context`, and needs "
            "`encoder.frame_ms: 20`.": any(
                stream not in self.encoded_streams
                or stream in self.model.context
                or self.input_step == 1
                for stream in self.tuned_networks.values()
            ),
            "gmm.features: the GMMs cannot read an encoder.": self.gmm.features.type == "encoder",
        }

    def _sequence_misfits(self) -> Mapping[str, object]:
        given = {"lfmmi.dir: it goes with a given `graph`.": self.lfmmi.dir and not self.from_kaldi}
        if not (cost := self.model.sequence_cost):
            return given
        name, (labels,) = cost.operation, self.label_streams.values()
        cure = "Remove it, or choose a model that trains on frames, such as `model: mlp`."
        return given | {
            "realign: cost_ctc has no alignments to renew. Remove it, or use `model: chain`.": (
                self.realign and name == "cost_ctc"
            ),
            f"priors: {name} takes none from posteriors or a file. {cure}": (
                self.priors != "counts" or labels.counts
            ),
            f"model: {name} predicts pdfs, so give it the label `pdf`.": labels.unit != "pdf",
            "model: cost_ctc makes its own HMM and graph. Remove `graph` and `alignments`.": (
                name == "cost_ctc" and self.from_kaldi
            ),
        }

    def _missing_parts(self) -> list[str]:
        faults = [
            f"use: {name!r} is a test set, so it cannot be a training or dev set too."
            for name in self.test_sets
            if name in self.labelled_sets
        ]
        faults += [
            f"datasets.{name}.leave_out: a dev or test set must not shrink unseen. List the ids."
            for name in self.decoded_sets
            if self.datasets[name].leave_out == "unusable"
        ]
        if all(self.train.of(name).freeze for name in self.model.networks):
            faults.append("train: every network is frozen, so there is nothing to train.")
        elif all(self.train.of(name).frozen_in(1) for name in self.model.networks):
            faults.append("train: every network starts frozen. Set frozen_epochs for just some.")
        for name, network in self.model.networks.items():
            if (frozen := self.train.of(name).frozen_epochs) >= self.train.epochs:
                faults.append(
                    f"train.epochs: {name!r} is frozen for {frozen}, and would never learn. Train "
                    f"for longer, or lower train.networks.{name}.frozen_epochs."
                )
            rates, depth = self.dropout_of(name), getattr(network, "depth", None)
            if depth and len(rates) not in (0, 1, depth):
                faults.append(
                    f"train.dropout: {len(rates)} rates, but {name!r} has {depth} layers. Give "
                    "each network its own under train.networks."
                )
        if not self.from_kaldi:
            sets = [name for name in self.used_sets if self.datasets[name].graph]
            return faults + [f"datasets.{name}.graph: a graph needs alignments." for name in sets]
        for name in self.labelled_sets:
            given = self.datasets[name].alignments
            if not given or (isinstance(given, dict) and self.label_streams.keys() - given):
                faults.append(
                    f"datasets.{name}.alignments: with a Kaldi experiment, every training and "
                    f"dev set needs alignments (for {', '.join(self.label_streams)})."
                )
        if self.decoded_outputs and not all(
            self.graph or self.datasets[s].graph for s in self.decoded_sets
        ):
            faults.append("graph: with given alignments, name the graph made from the same HMM.")
        return faults + [
            f"{key}: the given graph already holds it. Remove `{key}`, or `graph` and `alignments`."
            for key in ("lexicon", "lm")
            if getattr(self, key)
        ]
