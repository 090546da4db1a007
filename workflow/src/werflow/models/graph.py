"""The model: networks joined by the config's graph."""

import importlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import NoReturn

import torch
from torch import Tensor, nn
from torch.nn import functional

from werflow.common.errors import WerflowError, suggest
from werflow.config.model import COSTS, REQUIRED_NODES, ModelConfig, Node
from werflow.kaldi.chain import DenominatorGraph
from werflow.models import own_modules
from werflow.models.network import Deferred, Network
from werflow.models.objectives.costs import CtcCosts, SequenceCosts, Targets, lfmmi
from werflow.models.objectives.denominator import Denominators
from werflow.models.packing import count_frames, real_frames

Width = int | None
"""Values per frame, or None for one number per batch, such as a loss."""

_OPERATIONS: dict[str, Callable[..., Tensor]] = {
    "concatenate": lambda a, b: torch.cat([a, b], dim=1),
    "sum": torch.add,
    "mult": torch.mul,
    "avg": lambda a, b: (a + b) / 2,
    "mult_constant": torch.mul,
    "sum_constant": torch.add,
}


def _best(scores: Tensor) -> Tensor:
    if scores.is_cpu and scores.dtype == torch.float32:
        return torch.from_numpy(scores.numpy().argmax(1))  # vectorised, where torch's is not
    return scores.argmax(1)


def _mean(values: Tensor, real: Tensor | None) -> Tensor:
    """The mean over the frames that are not padding."""
    if real is None:
        return values.mean()
    return (values.view(len(real), -1).mean(1, keepdim=True) * real).sum() / real.sum()


def _cost(name: str, scores: Tensor, target: Tensor, real: Tensor | None, smooth: float) -> Tensor:
    if name == "mse":
        return _mean(functional.mse_loss(scores, target, reduction="none"), real)
    if name == "cost_err":
        return _mean((_best(scores.detach()) != target).float(), real)
    cost = functional.nll_loss(scores, target if real is None else target.where(real[:, 0], -100))
    return torch.lerp(cost, -_mean(scores, real), smooth) if smooth else cost


def _operate(
    node: Node, values: Mapping[str, Tensor], real: Tensor | None, smoothing: float
) -> Tensor:
    first, second = node.arguments
    if node.operation == "cost_l2":
        wide = values[first].to(torch.promote_types(values[first].dtype, torch.float32))
        return _mean(wide.square().sum(1), real) * (float(second) / 2)
    if node.operation in COSTS:
        return _cost(node.operation, values[first], values[second], real, smoothing)
    operand = float(second) if node.reads("number") else values[second]
    return _OPERATIONS[node.operation](values[first], operand)


def _unset(*_: object) -> NoReturn:
    raise WerflowError("this model has no denominator graph. Only a checkpoint has one.")


class _Networks(nn.ModuleDict):
    """Networks by any name. torch's dict refuses its own attributes' names, such as `train`."""

    def __setitem__(self, name: str, module: nn.Module) -> None:
        self._modules[name] = module


class Model(nn.Module):
    """The acoustic model: the config's networks, run in the order of its graph.

    Every tensor is packed: (N, width), one utterance's frames after another, with no padding.

    `feature_dims` are per frame, before context. With `initialise=False` the weights are left
    empty, for a checkpoint to fill.
    """

    def __init__(
        self,
        config: ModelConfig,
        feature_dims: Mapping[str, int],
        label_sizes: Mapping[str, int],
        initialise: bool = True,
    ) -> None:
        super().__init__()
        own_modules.of_folder.cache_clear()
        self.config = config
        self.networks = _Networks()
        self.widths: dict[str, Width] = {
            name: dim * (1 + sum(config.context.get(name, (0, 0))))
            for name, dim in feature_dims.items()
        }
        self._label_sizes = dict(label_sizes)
        self._sequential = config.sequential
        self._nodes, self._rates = config.nodes, config.rates
        self.objective, self._sequence_cost = config.objective, config.sequence_cost
        self._objective: Callable[..., SequenceCosts] = (
            CtcCosts if self.objective == "ctc" else _unset
        )
        self._in_dims: dict[str, int] = {}
        self._plans: dict[tuple[str, ...], list[Node]] = {}
        for node in self._nodes:
            try:
                self.widths[node.name] = self._add(node)
            except WerflowError as error:
                raise WerflowError(f"model: {node.place}: {error}") from error
        self._check_results()
        if initialise:
            self._initialise()

    def forward(
        self,
        inputs: Mapping[str, Tensor],
        lengths: Sequence[int] | None,
        wanted: Sequence[str],
        label_smoothing: float = 0,
        targets: Targets | None = None,
    ) -> dict[str, Tensor]:
        """The wanted nodes. `inputs` holds the spliced features and the labels that they need.

        A sequence objective's costs need `targets` instead, with one for each of `lengths`.
        """
        if lengths is None and self._sequential:
            raise ValueError("A sequential model needs the lengths of its utterances.")
        values, plan = dict(inputs), self.plan(tuple(wanted))
        lengths_of = self._lengths(plan, lengths) if lengths else {}
        costs: SequenceCosts | None = None
        for node in plan:
            first, second = node.arguments
            if node.operation == "compute":
                value = self.networks[first](values[second], lengths_of.get(second))
            elif node == self._sequence_cost:
                if not (targets and lengths):
                    raise ValueError(f"{node.operation} needs the targets of its utterances.")
                batch = targets, lengths_of[first], count_frames(lengths) / self._rates[first]
                costs = self._objective(values[first], *batch)
                value = costs.loss()
            elif costs and node.reads("label"):
                value = costs.beside(node.operation, values[first], label_smoothing)
            else:
                real = real_frames(lengths_of.get(first))
                value = _operate(node, values, real, label_smoothing)
            values[node.name] = value
        return {name: values[name] for name in wanted}

    def output_lengths(self, name: str, lengths: Sequence[int]) -> Sequence[int]:
        """The frames that a node has for utterances of these lengths."""
        return self._lengths(self.plan((name,)), lengths)[name]

    def set_denominator(self, graph: DenominatorGraph) -> None:
        """Set LF-MMI's denominator graph, which the loss needs and the outputs do not."""
        self._objective = partial(lfmmi, Denominators(graph))

    def set_dropout(self, network: str, rates: Sequence[float]) -> None:
        """Set a network's dropout: one rate for all of its layers, or one for each."""
        try:
            if network not in self.networks:
                raise WerflowError(f"there is none.{suggest(network, self.networks)}")
            if not all(0 <= rate < 1 for rate in rates):
                raise WerflowError(f"a dropout rate is from 0 to below 1, not {list(rates)}.")
            self._network(network).set_dropout(rates)
        except WerflowError as error:
            raise WerflowError(f"model: network '{network}': {error}") from error

    @property
    def takes_padding(self) -> bool:
        networks = map(self._network, self.networks)
        return self.objective != "ctc" and all(network.takes_padding for network in networks)

    @property
    def loss_reaches_all_weights(self) -> bool:
        """Whether every weight gets a gradient. False for a user's class, which may skip some."""
        reached = {name for node in self.plan(("loss_final",)) for name in node.reads("network")}
        return reached == set(self.networks) and not self.config.user_libraries

    def _lengths(self, plan: Sequence[Node], lengths: Sequence[int]) -> dict[str, Sequence[int]]:
        """The utterances' lengths in each stream, and in each of the plan's nodes that
        has frames.
        """
        at_rate = {1: lengths}
        for node in plan:
            for name in node.reads("network"):
                given = at_rate[self._rates[node.arguments[1]]]
                at_rate[self._rates[node.name]] = self._network(name).output_lengths(given)
        return {name: at_rate[rate] for name, rate in self._rates.items() if rate in at_rate}

    def _network(self, name: str) -> Network:
        network = self.networks[name]
        assert isinstance(network, Network)
        return network

    @torch.no_grad()
    def _initialise(self) -> None:
        for module in self.modules():
            if isinstance(module, Deferred):
                module.initialise()

    def plan(self, wanted: tuple[str, ...]) -> list[Node]:
        """The nodes that the wanted ones need, in order."""
        if wanted not in self._plans:
            needed = set(wanted)
            for node in reversed(self._nodes):
                if node.name in needed:
                    needed.update(node.reads("input"))
                    if self._sequence_cost and node.reads("label"):
                        needed.add(self._sequence_cost.name)
            self._plans[wanted] = [node for node in self._nodes if node.name in needed]
        return self._plans[wanted]

    def _add(self, node: Node) -> Width:
        """Check a node's arguments, build its network if it has one, and return its width."""
        first, second = node.arguments
        match node.operation:
            case "compute":
                return self._build(first, self._frame_width(second))
            case "concatenate":
                return self._frame_width(first) + self._frame_width(second)
            case "mult_constant" | "sum_constant":
                return self._width(first)
            case "cost_l2":
                self._frame_width(first)
                return None
            case "cost_nll" | "cost_lfmmi" | "cost_ctc":
                self._check_classes(first, second)
                return None
            case "cost_err":  # any width: an autoencoder must name an error too
                self._frame_width(first)
                self._label_size(second)
                return None
            case _:
                return self._combine(node)

    def _combine(self, node: Node) -> Width:
        first, second = node.arguments
        a, b = self._width(first), self._width(second)
        broadcasts = node.operation != "mse" and (a in (None, 1) or b in (None, 1))
        if a != b and not broadcasts:
            raise WerflowError(
                f"'{first}' is {_describe(a)} and '{second}' is {_describe(b)}, "
                f"but {node.operation} needs them alike."
            )
        return None if node.operation == "mse" else max(a or 0, b or 0) or None

    def _build(self, name: str, in_dim: int) -> int:
        if name not in self.networks:
            options = self.config.networks[name]
            sizes = {label: self._label_size(label) for label in options.label_streams}
            module, _, kind = options.implementation.partition(":")
            build = getattr(importlib.import_module(f"werflow.models.{module}"), kind)
            self.networks[name] = build(options.with_label_sizes(sizes), in_dim)
        if self._in_dims.setdefault(name, in_dim) != in_dim:
            raise WerflowError(
                f"network '{name}' gets {in_dim} values per frame here, "
                f"but {self._in_dims[name]} on an earlier line."
            )
        return self._network(name).out_dim

    def _width(self, name: str) -> Width:
        if name not in self.widths:
            raise WerflowError(
                f"'{name}' is neither a feature stream nor defined on an earlier line."
                + suggest(name, self.widths)
            )
        return self.widths[name]

    def _frame_width(self, name: str) -> int:
        if (width := self._width(name)) is None:
            raise WerflowError(f"'{name}' is {_describe(None)}, where values per frame are needed.")
        return width

    def _label_size(self, name: str) -> int:
        if name not in self._label_sizes:
            hint = suggest(name, self._label_sizes)
            raise WerflowError(f"there is no label stream '{name}'.{hint}")
        return self._label_sizes[name]

    def _check_classes(self, name: str, label: str) -> None:
        width, classes = self._frame_width(name), self._label_size(label)
        if width != classes:
            raise WerflowError(
                f"'{name}' is {_describe(width)}, but '{label}' has {classes} labels. "
                f"Give its last layer the size N_out_{label}."
            )

    def _check_results(self) -> None:
        for node in self._nodes:
            width, output = self.widths[node.name], self.config.outputs.get(node.name)
            try:
                if node.name in REQUIRED_NODES and width is not None:
                    raise WerflowError(
                        f"it is {_describe(width)}, but must be {_describe(None)}, "
                        "from a cost such as cost_nll, cost_err or mse."
                    )
                if output is not None:
                    self._frame_width(node.name)
                    if output.priors:
                        self._check_classes(node.name, output.priors)
            except WerflowError as error:
                role = ", an output" if output else ""
                raise WerflowError(f"model: {node.place}{role}: {error}") from error


def _describe(width: Width) -> str:
    return "one number per batch" if width is None else f"{width} wide"
