"""`model:`, `labels:` and each network's training, from `[model]` and what it names."""

import re
from typing import NamedTuple

from werflow.common.errors import Problems, WerflowError, suggest
from werflow.config.merge import Tree
from werflow.config.model import OPERATIONS, OutputConfig
from werflow.config.networks import LABEL_SIZE
from werflow.tools.cfg import networks, recognition, training
from werflow.tools.cfg.datasets import Data
from werflow.tools.cfg.options import CfgSection, Line
from werflow.tools.cfg.reading import Cfg

_STEP = re.compile(r"([\w-]+)\s*=\s*(\w+)\s*\(\s*([^\s,()]+)\s*,\s*([^\s,()]+)\s*\)")


class _Step(NamedTuple):
    name: str
    operation: str
    first: str
    second: str
    place: str

    def __str__(self) -> str:
        return f"{self.name} = {self.operation}({self.first}, {self.second})"


def _steps(lines: list[Line], known: dict[str, list[str]]) -> list[_Step]:
    """Parse the lines of `[model]`. `known` has the names that can fill each role."""
    steps = []
    for text, place in lines:
        if not (match := _STEP.fullmatch(text)):
            raise WerflowError(f"{place}: expected `name=operation(a,b)`.")
        step = _Step(match[1], match[2], match[3], match[4], place)
        if step.operation not in OPERATIONS:
            hint = suggest(step.operation, OPERATIONS)
            raise WerflowError(f"{place}: no operation is named {step.operation!r}.{hint}")
        for name, role in zip((step.first, step.second), OPERATIONS[step.operation], strict=True):
            if role in known and name not in known[role]:
                raise WerflowError(
                    f"{place}: no {role} is named {name!r}.{suggest(name, known[role])}"
                )
        if step.name in known["input"]:
            raise WerflowError(f"{place}: the name {step.name!r} is taken. Choose another.")
        known["input"].append(step.name)
        steps.append(step)
    return steps


class ImportedModel:
    """A cfg's model: its networks, graph, labels and outputs."""

    def __init__(self, cfg: Cfg, data: Data) -> None:
        self._data, self._forward = data, cfg["forward"]
        cfg["model"].unneeded("model_proto")
        sections = cfg.named("architecture", "arch_name")
        known = {"network": list(sections), "input": data.feature_names, "label": data.label_names}
        self._steps = _steps(cfg["model"].lines("model"), known)
        self._computes = {s.name: s.first for s in self._steps if s.operation == "compute"}
        self._read_networks(sections)
        self._outputs = recognition.outputs(self._forward)
        self.decodes = any(output.decode for output in self._outputs)
        read = {name for step in self._steps for name in (step.first, step.second)}
        self.features = [name for name in data.feature_names if name in read]
        read |= set(LABEL_SIZE.findall(str(self._networks)))
        read |= {label for output in self._outputs if (label := self._priors(output))}
        self.labels = {n: self._label(n) for n in data.label_names if n in read}
        self._widen_phone_outputs()

    def _read_networks(self, sections: dict[str, CfgSection]) -> None:
        self._sections = {n: s for n, s in sections.items() if n in self._computes.values()}
        for name in (name for name in sections if name not in self._sections):
            sections[name].leave_out("no line of [model] computes it.")
        marked = [s for s in self._sections.values() if s.flag("arch_seq_model")]
        self.sequential = bool(marked)
        self._networks: dict[str, Tree] = {}
        self.training: dict[str, Tree] = {}
        problems, recurrent = Problems(), []
        for name, section in self._sections.items():
            with problems.collect():
                network = networks.network(section, self.sequential)
                self._networks[name] = network.options
                self.training[name] = training.of_network(section) | network.training
                recurrent += [section] if network.sequential else []
        problems.raise_errors()
        if bool(marked) != bool(recurrent):
            kind = "frames" if marked else "whole utterances"
            raise (marked or recurrent)[0].error(
                "arch_seq_model",
                f"this network trains on {kind}, and batch_size_train counts those. Write "
                f"{not marked}.",
            )

    def _priors(self, output: recognition.ForwardOutput) -> str | None:
        """The label whose priors divide an output.

        A counts file stands for the label that the node is trained on, or else the first.
        """
        labels = self._data.label_names
        if output.counts is None or output.counts in labels:
            return output.counts
        costs = (s for s in self._steps if s.operation.startswith("cost_"))
        return next((step.second for step in costs if step.first == output.node), labels[0])

    def _label(self, name: str) -> Tree:
        first, *others = {o.counts for o in self._outputs if self._priors(o) == name} or {name}
        if others:
            raise self._forward.error(
                "normalize_with_counts_from", f"the outputs for {name} must share their counts."
            )
        return {"unit": self._data.unit(name)} | ({} if first == name else {"counts": first})

    def _widen_phone_outputs(self) -> None:
        """Size phone outputs by their label. pytorch-kaldi counts phones from 0, so has
        one fewer.
        """
        for step in self._steps:
            if step.operation != "cost_nll" or self.labels[step.second]["unit"] != "phone":
                continue
            name, size = self._computes.get(step.first, ""), f"N_out_{step.second}"
            options = self._networks.get(name, {})
            if options.get("type") == "mlp":
                given = options["size"]
                sizes = given if isinstance(given, list) else [given] * options.get("layers", 1)
                if isinstance(sizes[-1], int):
                    options["size"] = [*sizes[:-1], size] if sizes[1:] else size
                    self._sections[name].note("dnn_lay", f"{size} stands in for {sizes[-1]}.")

    def _output(self, output: recognition.ForwardOutput) -> Tree:
        nodes = [step.name for step in self._steps]
        if output.node not in nodes:
            hint = suggest(output.node, nodes)
            raise self._forward.error("forward_out", f"[model] has no {output.node!r}.{hint}")
        config = OutputConfig(priors=self._priors(output), decode=output.decode, save=output.save)
        return config.model_dump(exclude_defaults=True)

    def values(self) -> Tree:
        context = {name: sides for name in self.features if any(sides := self._data.context(name))}
        return ({"context": context} if context else {}) | {
            "networks": self._networks,
            "graph": "".join(f"{step}\n" for step in self._steps),
            "outputs": {output.node: self._output(output) for output in self._outputs},
        }
