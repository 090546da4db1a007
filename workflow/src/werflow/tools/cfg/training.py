"""`train:`, from `[exp]`, `[batches]` and the optimizer of each `[architecture]`."""

from werflow.common.errors import suggest
from werflow.config.merge import Tree
from werflow.config.train import OPTIONS, NetworkTraining, Optimizer, Train
from werflow.tools.cfg.options import CfgSection

TORCH_DEFAULTS = {"alpha": 0.99, "eps": 1e-8, "betas": (0.9, 0.999)}  # the rest are 0 or off
SAME_LOOPS = ("run_nn", "run_nn_refac01")


def _optimizer(section: CfgSection) -> Tree | str:
    kind = section.text("arch_opt")
    if kind not in OPTIONS:
        raise section.error("arch_opt", f"no optimizer is named {kind!r}.{suggest(kind, OPTIONS)}")
    names = {key: f"opt_{key}" for key in Optimizer.model_fields if key in OPTIONS[kind]}
    lists = {"betas": section.items("opt_betas")} if "betas" in names else {}
    values = section.translate(Optimizer, names, type=kind, **lists)
    options = {key: values[key] for key in names if values[key] != TORCH_DEFAULTS.get(key, 0)}
    return {"type": kind} | options if options else kind


def of_network(section: CfgSection) -> Tree:
    names = {
        "lr": "arch_lr",
        "halving_factor": "arch_halving_factor",
        "improvement_threshold": "arch_improvement_threshold",
        "freeze": "arch_freeze",
    }
    values = {"optimizer": _optimizer(section)} | section.translate(NetworkTraining, names)
    if isinstance(values["lr"], str) and "|" not in values["lr"]:
        values["lr"] = float(values["lr"].partition("*")[0])  # one piece leaves halving on
    if (weights := section.text("arch_pretrain_file", "none")).lower() != "none":
        if not weights.endswith(".safetensors"):
            raise section.error(
                "arch_pretrain_file",
                "werflow does not load pickles, which can run code. Train that network with "
                "werflow and name its results/NAME/model.safetensors, or write none.",
            )
        values["pretrained"] = weights
    return values


def _batches(batches: CfgSection, sequential: bool) -> Tree:
    names = {"batch_size": "batch_size_train"}
    growth = {
        "start_length": "start_seq_len_train",
        "length_growth": "multply_factor_seq_len_train",
    }
    batches.unneeded("batch_size_valid", "max_seq_length_valid")
    batches.accept("max_seq_length_train", "increase_seq_length_train", *growth.values())
    if "," in batches.text("max_seq_length_train", ""):
        raise batches.error(
            "max_seq_length_train",
            "features and labels must have one frame rate. Give one length, and for raw audio "
            "use a `waveform` stream.",
        )
    if sequential:
        names["max_length"] = "max_seq_length_train"
        names |= growth if batches.flag("increase_seq_length_train") else {}
    return batches.translate(Train, names)


def _epochs(exp: CfgSection) -> Tree:
    if exp.text("run_nn_script", SAME_LOOPS[0]).removesuffix(".py") not in SAME_LOOPS:
        raise exp.error(
            "run_nn_script",
            "werflow cannot run a training function of your own. Write run_nn to use its loop.",
        )
    names = {"epochs": "n_epochs_tr"}
    if "nr_of_valid_per_epoch" in exp:
        names["validations"] = "nr_of_valid_per_epoch"
    return exp.translate(Train, names)


def _factored(networks: dict[str, Tree]) -> Tree:
    """The networks' training settings, with those that all share moved up a level."""
    first, *others = networks.values()
    common = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    if "optimizer" not in common:
        common.pop("lr", None)  # a network with its own optimizer does not inherit the rate
    differences = {
        name: rest
        for name, values in networks.items()
        if (rest := {key: value for key, value in values.items() if key not in common})
    }
    return common | ({"networks": differences} if differences else {})


def train(
    exp: CfgSection, batches: CfgSection, networks: dict[str, Tree], sequential: bool
) -> Tree:
    return _epochs(exp) | _batches(batches, sequential) | _factored(networks)
