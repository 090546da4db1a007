"""Running a scratch copy of pytorch-kaldi on a cfg that is written here."""

import shutil
import sys
from configparser import ConfigParser
from pathlib import Path
from typing import Any

from werflow.config.recognition import Decode
from werflow.tools.bench.versus import system as common
from werflow.tools.bench.versus.corpus import GRAPH, alignments_of, link
from werflow.tools.bench.versus.setup import SETS, Cost, Setup, failure
from werflow.tools.bench.versus.system import System

Section = dict[str, Any]

OUT = "out"
DECODINGS = {name: f"{OUT}/decode_{name}_posteriors" for name in ("dev", "test")}
OPTIMIZERS: dict[str, Section] = {
    "sgd": {"dampening": 0, "nesterov": False},
    "rmsprop": {"alpha": common.RMSPROP_ALPHA, "eps": 1e-8, "centered": False},
}


def _lines(**fields: object) -> str:
    return "\n".join(f"{name}={value}" for name, value in fields.items())


def _dataset(setup: Setup, system: System, name: str) -> Section:
    data = f"data/{name}"
    cmvn = f"apply-cmvn --utt2spk=ark:{data}/utt2spk scp:{data}/cmvn.scp ark:- ark:-"
    features = _lines(
        fea_name="features",
        fea_lst=f"{data}/feats.scp",
        fea_opts=f"{cmvn} | add-deltas ark:- ark:- |",
        cw_left=system.context,
        cw_right=system.context,
    )
    labels = _lines(
        lab_name="pdf",
        lab_folder=alignments_of(name),
        lab_opts="ali-to-pdf",
        lab_count_file="auto",
        lab_data_folder=data,
        lab_graph=GRAPH,
    )
    chunks = common.CHUNKS if name == "train" else setup.threads
    return {"data_name": name, "fea": features, "lab": labels, "n_chunks": chunks}


def _layers(prefix: str, depth: int, size: object, dropout: float, activation: str) -> Section:
    each = {"lay": size, "drop": dropout, "act": activation}
    each |= {"use_batchnorm": activation != "softmax", "use_laynorm": False}
    options: Section = {key: ",".join([str(value)] * depth) for key, value in each.items()}
    options |= {"use_laynorm_inp": False, "use_batchnorm_inp": False}
    options |= {"bidir": True, "orthinit": True} if prefix == "ligru" else {}
    return {f"{prefix}_{key}": value for key, value in options.items()}


def _architecture(system: System, name: str, kind: str, layers: Section) -> Section:
    own = {"name": name, "proto": f"proto/{kind}.proto", "library": "neural_networks"}
    settings: Section = own | {"class": kind, "pretrain_file": "none", "opt": system.optimizer}
    settings |= {"freeze": False, "seq_model": kind == "liGRU", "lr": system.rate}
    settings |= {"halving_factor": 0.5, "improvement_threshold": 0.001}
    optimizer = {"momentum": 0, "weight_decay": 0} | OPTIMIZERS[system.optimizer]
    named = {f"arch_{key}": value for key, value in settings.items()}
    return named | layers | {f"opt_{key}": value for key, value in optimizer.items()}


def _networks(system: System) -> dict[str, Section]:
    kind, prefix = ("liGRU", "ligru") if system.recurrent else ("MLP", "dnn")
    encoder = _layers(prefix, system.layers, system.size, system.dropout, "relu")
    output = _layers("dnn", 1, "N_out_pdf", 0, "softmax")
    graph = _lines(
        hidden="compute(encoder,features)",
        posteriors="compute(output,hidden)",
        loss_final="cost_nll(posteriors,pdf)",
        err_final="cost_err(posteriors,pdf)",
    )
    return {
        "architecture1": _architecture(system, "encoder", kind, encoder),
        "architecture2": _architecture(system, "output", "MLP", output),
        "model": {"model_proto": "proto/model.proto", "model": graph},
    }


def _recognition(search: Decode) -> dict[str, Section]:
    forward: Section = {"forward_out": "posteriors", "normalize_with_counts_from": "pdf"}
    forward |= {"normalize_posteriors": True, "require_decoding": True, "save_out_file": False}
    decoding = search.model_dump(include={"min_active", "max_active", "max_mem", "beam"})
    decoding |= {"latbeam": search.lattice_beam, "acwt": search.acoustic_scale, "max_arcs": -1}
    decoding |= {"decoding_script_folder": "kaldi_decoding_scripts", "norm_vars": False}
    decoding |= {"decoding_script": "decode_dnn.sh", "decoding_proto": "proto/decoding.proto"}
    # Its scoring scripts need NIST's tools, and choose the LM weight on the test set.
    decoding |= {"skip_scoring": "true", "scoring_script": "local/score.sh", "scoring_opts": '""'}
    return {"forward": forward, "decoding": decoding}


def write_cfg(setup: Setup, system: System, path: Path) -> None:
    run: Section = {"cmd": "", "run_nn_script": "run_nn", "out_folder": OUT, "seed": system.seed}
    run |= {"use_cuda": system.device == "cuda", "multi_gpu": False, "save_gpumem": False}
    batches: Section = {"increase_seq_length_train": False, "multply_factor_seq_len_train": 2}
    batches["start_seq_len_train"] = common.MAX_LENGTH
    for use in ("train", "valid"):
        batches[f"batch_size_{use}"] = system.batch_size
        batches[f"max_seq_length_{use}"] = common.MAX_LENGTH
    protos = {"cfg_proto": "proto/global.proto", "cfg_proto_chunk": "proto/global_chunk.proto"}
    cfg = ConfigParser()
    cfg.read_dict({"cfg_proto": protos, "exp": run | {"n_epochs_tr": setup.epochs}})
    cfg.read_dict({f"dataset{n}": _dataset(setup, system, s) for n, s in enumerate(SETS, 1)})
    cfg["data_use"] = {"train_with": "train", "valid_with": "dev", "forward_with": "dev,test"}
    cfg.read_dict({"batches": batches} | _networks(system) | _recognition(system.decode))
    with open(path, "w") as file:
        cfg.write(file)


def _training_seconds(folder: Path, chunks: int) -> float:
    """What it says its loops over batches took."""
    files = list(folder.glob(f"{OUT}/exp_files/train_*.info"))
    if len(files) != chunks:  # it ends with status 0 after most failures
        raise failure(folder, f"pytorch-kaldi trained {len(files)} of {chunks} chunks")
    seconds, info = 0.0, ConfigParser()
    for file in files:
        info.read(file)
        seconds += info.getfloat("results", "elapsed_time_chunk")
    return seconds


def run(setup: Setup, system: System, experiment: Path, folder: Path) -> tuple[Cost, float]:
    """The cost of training and decoding, and the seconds of training alone."""
    assert setup.pytorch_kaldi
    top = setup.pytorch_kaldi
    for path in top.glob("*.[ps][yh]"):
        shutil.copy(path, folder)
    for name in ("proto", "kaldi_decoding_scripts"):
        shutil.copytree(top / name, folder / name, ignore_dangling_symlinks=True)
    link(experiment, folder, ("data", "exp"))
    write_cfg(setup, system, folder / "versus.cfg")
    driver = Path(__file__).with_name("pytorch_kaldi_driver.py")
    cost = setup.run(folder, [sys.executable, "-P", driver, "versus.cfg"])
    return cost, _training_seconds(folder, setup.epochs * common.CHUNKS)
