"""The `model:` section: networks, and the graph that joins them to features, labels and losses."""

import difflib
import math
import re
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, field_validator, model_validator

from werflow.common.errors import suggest
from werflow.config.base import Section
from werflow.config.networks import NETWORK_TYPES, AnyNetwork, CustomOptions

OPERATIONS = {
    "compute": ("network", "input"),
    "concatenate": ("input", "input"),
    "sum": ("input", "input"),
    "mult": ("input", "input"),
    "avg": ("input", "input"),
    "mult_constant": ("input", "number"),
    "sum_constant": ("input", "number"),
    "cost_nll": ("input", "label"),
    "cost_err": ("input", "label"),
    "mse": ("input", "input"),
    "cost_l2": ("input", "number"),
    "cost_lfmmi": ("input", "label"),
    "cost_ctc": ("input", "label"),
}
COSTS = {name for name in OPERATIONS if name.startswith("cost_")} | {"mse"}

Objective = Literal["frames", "lfmmi", "ctc"]
DevMetric = Literal["error", "loss"]
SEQUENCE_COSTS: dict[str, Objective] = {"cost_lfmmi": "lfmmi", "cost_ctc": "ctc"}
# LF-MMI's frames have no one right label, and CTC's dev loss rises while its errors still fall.
DEV_METRICS: dict[Objective, DevMetric] = {"frames": "error", "lfmmi": "loss", "ctc": "error"}
# Kaldi's --post-decode-acwt: with it, the GMM's acoustic scale and LM weights suit these too.
SEQUENCE_SCORE_SCALE = 10

REQUIRED_NODES = ("loss_final", "err_final")
_NAME = re.compile(r"\w[\w-]*")
_LINE = re.compile(rf"({_NAME.pattern})\s*=\s*(\w+)\s*\(([^()]*)\)")


@dataclass(frozen=True)
class Node:
    """One line of the graph."""

    name: str
    operation: str
    arguments: tuple[str, ...]
    place: str
    """The line's number and text, for messages."""

    def reads(self, role: str) -> list[str]:
        """The arguments that are an `input`, a `label`, a `network` or a `number`."""
        roles = OPERATIONS[self.operation]
        return [name for name, kind in zip(self.arguments, roles, strict=True) if kind == role]


def _parse(line: str, number: int) -> Node:
    place = f"graph line {number} ({line})"
    if not (match := _LINE.fullmatch(line)):
        raise ValueError(f"{place}: expected the form `name = operation(a, b)`.")
    name, operation, inside = match.groups()
    if operation not in OPERATIONS:
        hint = suggest(operation, OPERATIONS)
        raise ValueError(f"{place}: unknown operation '{operation}'.{hint}")
    roles = OPERATIONS[operation]
    arguments = tuple(part.strip() for part in inside.split(",")) if inside.strip() else ()
    if len(arguments) != len(roles):
        raise ValueError(
            f"{place}: {operation} takes {len(roles)} arguments ({', '.join(roles)}), "
            f"not {len(arguments)}."
        )
    for argument, role in zip(arguments, roles, strict=True):
        wants_number = role == "number"
        if _is_number(argument) != wants_number or not (wants_number or _NAME.fullmatch(argument)):
            expected = "a number" if wants_number else f"the name of the {role}"
            raise ValueError(f"{place}: expected {expected}, not '{argument}'.")
    return Node(name, operation, arguments, place)


def _is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def _lines(graph: Any) -> Any:
    lines = graph.splitlines() if isinstance(graph, str) else graph
    if not isinstance(lines, list | tuple) or not all(isinstance(line, str) for line in lines):
        return graph
    return [text for line in lines if (text := line.partition("#")[0].strip())]


class OutputConfig(Section):
    """What the forward pass does with one node of the graph."""

    priors: str | None = "pdf"
    """The label stream whose priors divide the node; null leaves it as it is."""
    decode: bool = True
    """Decode and score it."""
    save: bool = False
    """Keep it as a Kaldi archive."""


class ModelConfig(Section):
    """An acoustic model."""

    context: dict[str, tuple[NonNegativeInt, NonNegativeInt]] = Field(default_factory=dict)
    """Per feature stream, the frames spliced on to the left and to the right."""
    networks: dict[str, AnyNetwork]
    """The networks, by the names that the graph uses."""
    graph: list[str]
    """Lines of `name = operation(a, b)`, which must define `loss_final` and `err_final`."""
    outputs: dict[str, OutputConfig] = Field(default_factory=lambda: {"posteriors": OutputConfig()})
    """The nodes that the forward pass computes; by default `posteriors`, decoded."""

    @property
    def nodes(self) -> list[Node]:
        return [_parse(line, number) for number, line in enumerate(self.graph, 1)]

    @property
    def feature_streams(self) -> list[str]:
        nodes = self.nodes
        read = {name for node in nodes for name in node.reads("input")}
        return sorted(read - {node.name for node in nodes})

    @property
    def label_streams(self) -> list[str]:
        labels = {name for node in self.nodes for name in node.reads("label")}
        labels |= {name for network in self.networks.values() for name in network.label_streams}
        labels |= {output.priors for output in self.outputs.values() if output.priors}
        return sorted(labels)

    @property
    def sequence_cost(self) -> Node | None:
        """The line whose labels belong to a whole utterance, if there is one."""
        return next((node for node in self.nodes if node.operation in SEQUENCE_COSTS), None)

    @property
    def objective(self) -> Objective:
        return SEQUENCE_COSTS[node.operation] if (node := self.sequence_cost) else "frames"

    @property
    def dev_metric(self) -> DevMetric:
        """What steers the rate, ends training and ranks the checkpoints."""
        return DEV_METRICS[self.objective]

    @property
    def rates(self) -> dict[str, int]:
        """For each stream, and each node but the costs: the 10 ms frames that one frame spans."""
        rates = dict.fromkeys(self.feature_streams, 1)
        for node in self.nodes:
            read = {name: rates[name] for name in node.reads("input") if name in rates}
            if node.operation in SEQUENCE_COSTS:
                rates |= dict.fromkeys(node.reads("label"), max(read.values(), default=1))
            read |= {name: rates.setdefault(name, 1) for name in node.reads("label")}
            if len(set(read.values())) > 1:
                listed = " and ".join(f"'{n}' every {10 * rate} ms" for n, rate in read.items())
                raise ValueError(
                    f"{node.place}: {node.operation} needs one frame rate, but gets {listed}."
                )
            if read and node.operation not in COSTS:
                factors = (self.networks[name].subsampling_factor for name in node.reads("network"))
                rates[node.name] = max(read.values()) * math.prod(factors)
        return rates

    @property
    def subsampling(self) -> int:
        """The 10 ms frames that one frame of the HMM spans."""
        return self.rates[node.arguments[1]] if (node := self.sequence_cost) else 1

    @property
    def sequential(self) -> bool:
        networks = self.networks.values()
        return self.objective != "frames" or any(network.is_sequential for network in networks)

    @property
    def user_libraries(self) -> list[str]:
        networks = self.networks.values()
        return sorted({net.library for net in networks if isinstance(net, CustomOptions)})

    @property
    def prior_outputs(self) -> dict[str, str]:
        """For each label stream whose priors are used, the first output that they divide."""
        return {out.priors: name for name, out in reversed(self.outputs.items()) if out.priors}

    def at_sample_rate(self, rate: int) -> Self:
        """A copy whose networks that read samples have this rate, unless they were given one."""
        networks = {
            name: options.model_copy(update={"sample_rate": rate})
            if "sample_rate" in type(options).model_fields.keys() - options.model_fields_set
            else options
            for name, options in self.networks.items()
        }
        return self.model_copy(update={"networks": networks})

    @field_validator("graph", mode="before")
    @classmethod
    def _one_line_each(cls, graph: Any) -> Any:
        return _lines(graph)

    @field_validator("networks", mode="before")
    @classmethod
    def _known_types(cls, networks: Any) -> Any:
        for name, options in networks.items() if isinstance(networks, dict) else ():
            if isinstance(options, dict) and str(options.get("type")) not in NETWORK_TYPES:
                kind = str(options.get("type", ""))
                problem = f"the unknown type '{kind}'" if kind else "no type"
                hint = suggest(kind, NETWORK_TYPES)
                raise ValueError(f"network '{name}' has {problem}.{hint}")
        return networks

    @model_validator(mode="after")
    def _names_resolve(self) -> Self:
        nodes = self.nodes
        _check_order(nodes)
        self._check_networks(nodes)
        self._check_results(nodes)
        self._check_streams(nodes)
        self._check_sequence_cost(nodes)
        self._check_output_rates()
        return self

    def _check_networks(self, nodes: list[Node]) -> None:
        unused = set(self.networks)
        for node in nodes:
            for name in node.reads("network"):
                if name not in self.networks:
                    hint = suggest(name, self.networks)
                    raise ValueError(f"{node.place}: unknown network '{name}'.{hint}")
                unused.discard(name)
        if unused:
            raise ValueError(f"no graph line computes network '{min(unused)}'. Use or remove it.")

    def _check_results(self, nodes: list[Node]) -> None:
        defined = {node.name for node in nodes}
        for name in REQUIRED_NODES:
            if name not in defined:
                raise ValueError(f"the graph must define '{name}'.")
        for name in self.outputs:
            if name not in defined:
                hint = suggest(name, defined)
                raise ValueError(f"outputs: the graph defines no '{name}'.{hint}")

    def _check_streams(self, nodes: list[Node]) -> None:
        features, labels = self.feature_streams, self.label_streams
        used = {name for node in nodes for name in node.reads("input")}
        used |= {*REQUIRED_NODES, *self.outputs}
        # Any free name could be a stream, but one that resembles a node nothing reads is a slip.
        orphans: list[str] = []
        for node in nodes:
            for name in [name for name in node.reads("input") if name in features]:
                if name in labels:
                    raise ValueError(f"{node.place}: '{name}' is a label stream, not an input.")
                if difflib.get_close_matches(name, orphans):
                    hint = suggest(name, orphans)
                    raise ValueError(f"{node.place}: unknown name '{name}'.{hint}")
            if node.name in labels:
                raise ValueError(f"{node.place}: '{node.name}' is also used as a label stream.")
            if node.name not in used:
                orphans.append(node.name)
        for name in self.context:
            if name not in features:
                hint = suggest(name, features)
                raise ValueError(f"context: the graph reads no feature stream '{name}'.{hint}")

    def _check_sequence_cost(self, nodes: list[Node]) -> None:
        if not (cost := self.sequence_cost):
            return
        readers = [node for node in nodes if node.reads("label")]
        allowed = ("cost_err", "cost_nll") if self.objective == "lfmmi" else ("cost_err",)
        for node in readers:
            if node != cost and (node.operation not in allowed or node == readers[0]):
                raise ValueError(
                    f"{node.place}: beside {cost.operation}, only {' and '.join(allowed)} may read "
                    "labels, and on later lines."
                )
        if others := set(self.label_streams) - set(cost.reads("label")):
            raise ValueError(
                f"{cost.place}: this allows no other label stream, as '{min(others)}'."
            )
        divided = [name for name, output in self.outputs.items() if output.priors]
        if divided and self.objective == "lfmmi":
            raise ValueError(
                f"outputs: {cost.operation} needs no priors. Give '{divided[0]}' `priors: null`."
            )

    def _check_output_rates(self) -> None:
        rates, wanted = self.rates, self.subsampling
        for name, output in self.outputs.items():
            if (output.decode or output.priors) and rates.get(name, wanted) != wanted:
                raise ValueError(
                    f"outputs: '{name}' has a frame every {10 * rates[name]} ms, but the labels "
                    f"have one every {10 * wanted} ms."
                )


def _check_order(nodes: list[Node]) -> None:
    """Check that each name is defined once, and before it is read."""
    lines: dict[str, int] = {}
    for number, node in enumerate(nodes, 1):
        if lines.setdefault(node.name, number) != number:
            raise ValueError(
                f"{node.place}: '{node.name}' is already defined on line {lines[node.name]}."
            )
    for number, node in enumerate(nodes, 1):
        for name in node.reads("input"):
            if lines.get(name, 0) >= number:
                raise ValueError(
                    f"{node.place}: '{name}' is read before line {lines[name]} defines it."
                )
