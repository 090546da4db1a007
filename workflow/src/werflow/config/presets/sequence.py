"""The presets that train on sequences, and that follow the amount of speech."""

from collections.abc import Mapping
from copy import deepcopy
from typing import NamedTuple, TypeVar

from werflow.config.merge import Tree, merge
from werflow.config.presets.speech import Preset, TrainingSpeech

Row = TypeVar("Row")

SPEEDS = (0.9, 1, 1.1)
CORRUPT = {"share": 0.8, "pauses": 0.25}


class Size(NamedTuple):
    layers: int
    size: int
    bottleneck: int
    prefinal: int
    pieces: int
    """The number of pieces of utterances in a batch."""
    filters: tuple[int, ...] = ()
    """Those of each convolution in the front."""
    dropout: float = 0


SIZES: dict[float, Size] = {  # by the hours of speech that each starts at
    0: Size(6, 256, 64, 128, pieces=16, filters=(16, 16, 32, 32, 32)),
    0.5: Size(6, 256, 64, 128, pieces=16, filters=(32, 32, 48, 48, 48), dropout=0.1),
    1.5: Size(8, 384, 80, 160, pieces=32, filters=(16, 32, 48, 48, 64)),
    12: Size(12, 768, 96, 192, pieces=64, filters=(48, 48, 96, 96, 128)),
    50: Size(14, 1024, 128, 192, pieces=128, filters=(64, 64, 128, 128, 192)),
    300: Size(16, 1536, 160, 256, pieces=256, filters=(64, 64, 128, 128, 256)),
}
CONVOLUTIONS = {"kernel": [5, 3, 3, 3, 3], "stride": [2, 1, 2, 1, 2], "span": [1, 3, 3, 3, 1]}


class Top(NamedTuple):
    """The network on a pretrained encoder, whose few stored hours it could learn by heart."""

    size: Size
    dilation: tuple[int, ...]
    input_dropout: float
    mask_spacing: int
    """The frames for each time mask."""


TOPS: dict[float, Top] = {  # by the hours of speech that each starts at
    0: Top(Size(3, 320, 80, 160, pieces=16, dropout=0.2), (1, 2, 3), 0.4, 25),
    5: Top(Size(6, 384, 96, 160, pieces=16, dropout=0.1), (1, 1, 2, 2, 3, 3), 0.25, 50),
}

COUNTS_FROM = 1.5  # hours, from which pronunciations and pauses are weighted by their counts
NARROW_FROM = 1.5  # hours, from which dev and test are large enough for the search to take long
NARROW_SEARCH = {"lattice_beam": 6, "max_active": 2000}  # see docs/performance.md#the-search
GMM_SEARCH = {"beam": 12, "lattice_beam": 4, "max_active": 1500}


def _with_effort(size: Size, effort: float) -> Size:
    """The size with about the square root of `effort` times its weights. Epochs take the rest.

    >>> _with_effort(SIZES[1.5], 4)[1:3]
    (544, 112)
    """
    width, bottleneck = (max(round(n * effort**0.25 / 16), 1) * 16 for n in size[1:3])
    return size._replace(size=width, bottleneck=bottleneck)


def _row(table: Mapping[float, Row], speech: TrainingSpeech) -> Row:
    return table[max(start for start in table if start <= speech.hours)]


def _size(speech: TrainingSpeech) -> Size:
    return _with_effort(_row(SIZES, speech), speech.effort)


def _epochs(hours: float) -> int:
    """
    >>> [_epochs(hours) for hours in (0.25, 1, 4, 100, 1000)]
    [14, 14, 10, 4, 4]
    """
    return min(max(round(14 / max(hours, 0.01) ** 0.25), 4), 14)


def _searches(speech: TrainingSpeech) -> Tree:
    """Narrower searches for the network and for the GMM's own WER, on all but small corpora."""
    if speech.hours < NARROW_FROM:
        return {}
    gmm = {} if speech.kaldi else {"gmm": {"search": {**GMM_SEARCH}}}
    return {"decode": {**NARROW_SEARCH}} | gmm


def _front(speech: TrainingSpeech, size: Size) -> Tree:
    """The part of a model that turns features at 10 ms into `heard`, at 30."""
    context, networks = {"features": [2, 2]}, {"subsample": Tree(type="subsample")}
    graph = ["heard = compute(subsample, features)"]
    if speech.filterbank:
        context["features"] = [3, 3]
        layers = {"size": [*size.filters], **deepcopy(CONVOLUTIONS), "pad": True}
        networks["front"] = {"type": "frequency_cnn", "frames": 7, **layers}
        last = "spectral" if speech.adapted else "heard"
        graph = ["slow = compute(subsample, features)", f"{last} = compute(front, slow)"]
    if speech.adapted:
        context["adapted"], networks["subsample_adapted"] = [1, 1], {"type": "subsample"}
        graph += [
            "slow_adapted = compute(subsample_adapted, adapted)",
            "heard = concatenate(spectral, slow_adapted)",
        ]
    return {"context": context, "networks": networks, "graph": graph}


class _Objective(NamedTuple):
    """What reads a model's `hidden` layer."""

    heads: Tree
    costs: list[str]
    priors: str | None = None


_LFMMI = _Objective(
    {
        "output": {"type": "mlp", "size": "N_out_pdf", "activation": "linear"},
        "xent": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"},
    },
    [
        "lfmmi = cost_lfmmi(scores, pdf)",
        "posteriors = compute(xent, hidden)",
        "entropy = cost_nll(posteriors, pdf)",
        "weighted = mult_constant(entropy, 0.1)",
        "l2 = cost_l2(scores, 0.00005)",
        "regularisers = sum(weighted, l2)",
        "loss_final = sum(lfmmi, regularisers)",
    ],
)
_CTC = _Objective(
    {"output": {"type": "mlp", "size": "N_out_pdf", "activation": "softmax"}},
    ["loss_final = cost_ctc(scores, pdf)"],
    priors="pdf",  # or else the blank outweighs the LM's words, and they are deleted
)


def _model(front: Tree, size: Size, objective: _Objective, body: str = "encoder") -> Tree:
    """A TDNN-F named `body`, between `front` and the objective."""
    shape = {"layers": size.layers, "size": size.size, "bottleneck": size.bottleneck}
    linear = {"type": "mlp", "activation": "linear", "batch_norm": True}
    middle = {
        body: {"type": "tdnnf", **shape, "dropout": size.dropout},
        "prefinal": linear | {"size": size.prefinal},
    }
    graph = [
        *front["graph"],
        f"encoded = compute({body}, heard)",
        "hidden = compute(prefinal, encoded)",
        "scores = compute(output, hidden)",
        *objective.costs,
        "err_final = cost_err(scores, pdf)",
    ]
    networks = front["networks"] | middle | objective.heads
    outputs = {"scores": {"priors": objective.priors}}
    return front | {"networks": networks, "graph": graph, "outputs": outputs}


def _training(size: Size, epochs: int, effort: float, lr: float) -> Tree:
    return {
        "epochs": max(round(epochs * effort**0.5), 1),
        "batch_size": size.pieces,
        "optimizer": {"type": "muon", "weight_decay": 0.1},
        "lr": lr,
        "decay": "cosine",
        "precision": "auto",
    }


def _recipe(speech: TrainingSpeech, model: Tree, size: Size) -> Tree:
    """The training settings. Without audio to perturb, more epochs make up for the speeds."""
    epochs = _epochs(speech.hours) * (1 if speech.audio else len(SPEEDS))
    masks = {"time_spacing": 100, "feature_masks": 1, "warp": 0.1}
    train = _training(size, epochs, speech.effort, lr=0.006) | {
        "max_length": 180,
        "warmup": 0.2,
        "spec_augment": masks,
    }
    recipe: Tree = {"model": model, "train": train}
    if speech.filterbank:
        recipe["features"] = {"type": "fbank", "deltas": 0}
    if speech.running_mean:
        recipe["features"]["cmvn"], train["corrupt"] = "running", {**CORRUPT}
    if speech.audio:
        recipe["perturb"] = {"speeds": [*SPEEDS]}
    return recipe


def chain(speech: TrainingSpeech) -> Tree:
    size = _size(speech)
    recipe = _recipe(speech, _model(_front(speech, size), size, _LFMMI), size) | _searches(speech)
    gmm: Tree = {"last": "sat"}
    # Counts need much speech, and under a given LM that is flat they choose badly among homophones.
    if speech.lexicon_and_text and speech.hours >= COUNTS_FROM:
        gmm["pronunciations"] = True
    return merge(recipe, {} if speech.kaldi else {"gmm": gmm})


def ctc(speech: TrainingSpeech) -> Tree:
    """Its batches hold whole utterances, and so fewer."""
    size = _size(speech)
    model = _model(_front(speech, size), size, _CTC)
    return _recipe(speech, model, size._replace(pieces=size.pieces // 4))


def pretrained(speech: TrainingSpeech) -> Tree:
    """LF-MMI on a mix of an encoder's layers, at its own 20 ms."""
    top = _row(TOPS, speech)
    size = _with_effort(top.size, speech.effort)
    front = {
        "networks": {"mix": {"type": "mix", "dropout": top.input_dropout}},
        "graph": ["heard = compute(mix, features)"],
    }
    model = _model(front, size, _LFMMI, body="top")
    model["networks"]["top"]["dilation"] = [*top.dilation]
    epochs = min(max(round(10 / max(speech.hours, 0.01) ** 0.4), 4), 20)
    masks = {"time_spacing": top.mask_spacing, "time_width": 10}
    train = _training(size, epochs, speech.effort, lr=0.004)
    train |= {"max_length": 150, "warmup": 0.5, "spec_augment": masks}
    encoder = {"features": {"type": "encoder"}, "encoder": {"frame_ms": 20}}
    perturb = {"perturb": {"corrupt": 0.5}} if speech.audio else {}
    return {"model": model, "train": train} | encoder | perturb | _searches(speech)


def fine_tuned(speech: TrainingSpeech) -> Tree:
    """As `pretrained`, but the encoder's top layers learn too, once the rest has settled."""
    frozen = pretrained(speech)
    model, train = frozen["model"], frozen["train"]
    model["networks"]["encoder_top"] = {"type": "encoder_top"}
    model["graph"][:1] = ["tuned = compute(encoder_top, features)", "heard = compute(mix, tuned)"]
    tuning = {"optimizer": {"type": "adamw"}, "lr": 0.0002, "frozen_epochs": 2}
    # Their attention spans an utterance, as it will in decoding.
    train |= {"max_length": 1500, "batch_size": 8, "networks": {"encoder_top": tuning}}
    return frozen


SEQUENCE_PRESETS: dict[str, Preset] = {
    "chain": chain,
    "ctc": ctc,
    "pretrained": pretrained,
    "fine_tuned": fine_tuned,
}
