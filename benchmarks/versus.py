"""Time and WER beside pytorch-kaldi's, from a Kaldi experiment's MFCCs to dev's and test's words.

    python benchmarks/versus.py PYTORCH_KALDI CORPUS WORK_FOLDER --lexicon an4.dic --lm an4.lm

Both sides run the same cfg on the same cores, and are scored alike, with weights chosen on dev.
CORPUS has data/train, data/dev and data/test. It and the checkout are only read.
"""

import argparse
import gzip
import os
import shutil
import sys
import tempfile
from configparser import ConfigParser
from pathlib import Path
from typing import Any

from common import bash, run, set_up

from werflow.common.files import read_json, read_lines
from werflow.config.recognition import ScoreSettings
from werflow.decoding.paths import best_paths
from werflow.kaldi import install
from werflow.kaldi.programs import Kaldi
from werflow.kaldi.vectors import read_symbols
from werflow.scoring.errors import Counts, count
from werflow.scoring.weights import choose

Options = dict[str, Any]

SETS, CHUNKS, LM_WEIGHTS = ("train", "dev", "test"), 4, range(2, 19)
SIZES = {"cpu": {"liGRU": (2, 128), "MLP": (4, 512)}, "cuda": {"liGRU": (5, 550), "MLP": (5, 1024)}}
OPTIMIZERS: dict[str, Options] = {
    "liGRU": {"arch_opt": "rmsprop", "arch_lr": 0.0004, "opt_alpha": 0.95, "opt_eps": 1e-8},
    "MLP": {"arch_opt": "sgd", "arch_lr": 0.08, "opt_dampening": 0, "opt_nesterov": False},
}
OPTIMIZERS["liGRU"]["opt_centered"] = False
# Lays a run's features, alignments and graph out as Kaldi's recipes would.
EXPERIMENT = r"""
work=results/work/default
for set in train dev test; do
    data=data/$set; mkdir -p $data exp/ali_$set
    for table in text utt2spk; do sort "$CORPUS/$data/$table" > $data/$table; done
    awk '{ids[$2] = ids[$2] " " $1} END {for (s in ids) print s ids[s]}' $data/utt2spk |
        sort > $data/spk2utt
    cat $work/features/features/$set/*.ark | copy-feats ark:- ark,scp:$data/feats.ark,all.scp
    sort all.scp > $data/feats.scp
    compute-cmvn-stats --spk2utt=ark:$data/spk2utt scp:$data/feats.scp ark:$data/cmvn.ark
    cat $work/alignments/$set/*.ark | gzip > exp/ali_$set/ali.1.gz
    cp $work/gmm/tri/final.mdl exp/ali_$set
done
mkdir -p exp/tri/graph; cp $work/gmm/tri/final.mdl exp/tri
cp $work/graph/HCLG.fst $work/graph/words.txt exp/tri/graph
"""


def prepare(corpus: Path, folder: Path, lexicon: str, lm: str | None) -> None:
    """Make in `folder` the Kaldi experiment that both sides train on."""
    config = {
        "datasets": {name: {"dir": f"{corpus}/data/{name}", "base": str(corpus)} for name in SETS},
        "use": {"dev": ["dev", "test"], "test": []},  # pytorch-kaldi drops what is not aligned
        "lexicon": str(corpus / lexicon),
        "lm": lm and str(corpus / lm),
        "features": {"deltas": 0},
        "model": "mlp",
    }
    set_up(folder, config)
    run(folder, "results/wer.txt", "--cores=all", "--until", "make_chunk", "graph")
    bash(folder, EXPERIMENT, CORPUS=str(corpus))


def layers(kind: str, depth: int, size: object, dropout: float, activation: str) -> Options:
    """The options of pytorch-kaldi's class `kind`. All but an output layer have batch norm."""
    per_layer = {"lay": size, "drop": dropout, "act": activation, "use_laynorm": False}
    per_layer["use_batchnorm"] = activation == "relu"
    options = {key: ",".join([str(value)] * depth) for key, value in per_layer.items()}
    options |= {"use_laynorm_inp": "False", "use_batchnorm_inp": "False"}
    options |= {"bidir": "True", "orthinit": "True"} if kind == "liGRU" else {}
    return {f"{'ligru' if kind == 'liGRU' else 'dnn'}_{key}": v for key, v in options.items()}


def _lines(**fields: object) -> str:
    return "\n".join(f"{name}={value}" for name, value in fields.items())


def _dataset(name: str, context: int, chunks: int) -> Options:
    data = f"data/{name}"
    pipe = f"apply-cmvn --utt2spk=ark:{data}/utt2spk ark:{data}/cmvn.ark ark:- ark:- |"
    features = _lines(
        fea_name="features",
        fea_lst=f"{data}/feats.scp",
        fea_opts=f"{pipe} add-deltas ark:- ark:- |",
        cw_left=context,
        cw_right=context,
    )
    labels = _lines(
        lab_name="pdf",
        lab_folder=f"exp/ali_{name}",
        lab_opts="ali-to-pdf",
        lab_count_file="auto",
        lab_data_folder=data,
        lab_graph="exp/tri/graph",
    )
    return {"data_name": name, "fea": features, "lab": labels, "n_chunks": chunks}


def _architecture(name: str, kind: str) -> Options:
    options = {"name": name, "proto": f"proto/{kind}.proto", "library": "neural_networks"}
    options |= {"class": kind, "seq_model": str(kind == "liGRU"), "pretrain_file": "none"}
    options |= {"freeze": "False", "halving_factor": "0.5", "improvement_threshold": "0.001"}
    return {f"arch_{key}": value for key, value in options.items()}


def write_cfg(path: Path, kind: str, device: str, epochs: int, threads: int, seed: int) -> None:
    """A cfg with the training and search settings of most of pytorch-kaldi's own."""
    context, dropout, batch_size = (0, 0.2, 8) if kind == "liGRU" else (5, 0.15, 128)
    optimizer = OPTIMIZERS[kind] | {"opt_momentum": 0, "opt_weight_decay": 0}
    encoder = layers(kind, *SIZES[device][kind], dropout, "relu")
    output = layers("MLP", 1, "N_out_pdf", 0, "softmax")
    graph = _lines(
        hidden="compute(encoder,features)",
        posteriors="compute(output,hidden)",
        loss_final="cost_nll(posteriors,pdf)",
        err_final="cost_err(posteriors,pdf)",
    )
    cfg: dict[str, Options] = {}
    cfg["cfg_proto"] = {"cfg_proto": "proto/global.proto"}
    cfg["cfg_proto"]["cfg_proto_chunk"] = "proto/global_chunk.proto"
    exp: Options = {"cmd": "", "run_nn_script": "run_nn", "out_folder": "out", "seed": seed}
    exp |= {"use_cuda": device == "cuda", "multi_gpu": False, "save_gpumem": False}
    cfg["exp"] = exp | {"n_epochs_tr": epochs}
    for number, name in enumerate(SETS, 1):
        cfg[f"dataset{number}"] = _dataset(name, context, CHUNKS if name == "train" else threads)
    cfg["data_use"] = {"train_with": "train", "valid_with": "dev", "forward_with": "dev,test"}
    batches: Options = {"increase_seq_length_train": False, "multply_factor_seq_len_train": 2}
    for use in ("train", "valid"):
        batches |= {f"batch_size_{use}": batch_size, f"max_seq_length_{use}": 1000}
    cfg["batches"] = batches | {"start_seq_len_train": 1000}
    cfg["architecture1"] = _architecture("encoder", kind) | encoder | optimizer
    cfg["architecture2"] = _architecture("output", "MLP") | output | optimizer
    cfg["model"] = {"model_proto": "proto/model.proto", "model": graph}
    forward: Options = {"forward_out": "posteriors", "normalize_with_counts_from": "pdf"}
    forward |= {"normalize_posteriors": True, "require_decoding": True, "save_out_file": False}
    cfg["forward"] = forward
    search: Options = {"beam": 13, "latbeam": 8, "acwt": 0.2, "min_active": 200, "max_active": 7000}
    search |= {"max_mem": 50_000_000, "max_arcs": -1, "norm_vars": False}
    search |= {"decoding_script_folder": "kaldi_decoding_scripts"}
    search |= {"decoding_script": "decode_dnn.sh", "decoding_proto": "proto/decoding.proto"}
    # Its own scoring needs NIST's tools, and chooses the LM weight on the test set.
    search |= {"skip_scoring": "true", "scoring_script": "local/score_wsj.sh"}
    search["scoring_opts"] = f'"--min-lmwt {LM_WEIGHTS[0]} --max-lmwt {LM_WEIGHTS[-1]}"'
    cfg["decoding"] = search
    (parser := ConfigParser()).read_dict(cfg)
    with open(path, "w") as file:
        parser.write(file)


def _rival_errors(folder: Path, name: str) -> dict[tuple[float, float], Counts]:
    """The errors in pytorch-kaldi's lattices of a set, by LM weight and penalty."""
    parts = sorted(folder.glob(f"out/decode_{name}_posteriors/lat.*.gz"))
    if not parts:  # it ends with status 0 after most failures
        sys.exit(f"pytorch-kaldi made no lattices for {name}. See {folder}/output.log.")
    lattices = folder / f"{name}.lat"
    lattices.write_bytes(b"".join(gzip.decompress(part.read_bytes()) for part in parts))
    symbols, ignored = read_symbols(folder / "exp/tri/graph/words.txt"), ScoreSettings().ignore
    references = [line.split() for _, line in read_lines(folder / "data" / name / "text")]
    errors = {(float(weight), 0.0): Counts() for weight in LM_WEIGHTS}
    best = best_paths(Kaldi(install.locate(), folder), [lattices], list(errors))
    for weights, paths in zip(errors, best, strict=True):
        for key, *reference in references:
            words = [symbols[n] for n in paths.get(key, []) if symbols[n] not in ignored]
            errors[weights] += count([word for word in reference if word not in ignored], words)
    return errors


def compare(checkout: Path, experiment: Path, folder: Path, threads: int) -> None:
    """Run `folder`'s versus.cfg with both programs, and print their costs and WERs."""
    shutil.copytree(checkout, folder, symlinks=True, dirs_exist_ok=True)
    for name in ("data", "exp"):
        (folder / name).symlink_to(experiment / name)
    ours = bash(
        folder, f"python -P -m werflow run --configfile versus.cfg results/wer.txt -c{threads}"
    )
    dev, test = (read_json(folder / f"results/out/decode/{s}/score.json")["wer"] for s in SETS[1:])
    print(f"  werflow: {ours}; dev {dev:.2f}%, test {test:.2f}%", flush=True)
    driver = str(Path(__file__).absolute().with_name("pytorch_kaldi_driver.py"))
    theirs = bash(folder, 'python -P "$DRIVER" versus.cfg', threads, DRIVER=driver)
    errors = {name: _rival_errors(folder, name) for name in SETS[1:]}
    dev, test = (by_weights[choose(errors["dev"])].rate for by_weights in errors.values())
    print(f"  pytorch-kaldi: {theirs}; dev {dev:.2f}%, test {test:.2f}%")
    print(f"  speed-up: {theirs.seconds / ours.seconds:.2f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("checkout", "corpus", "work"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    parser.add_argument("--lexicon", default="lexicon.txt", help="from the corpus's folder")
    parser.add_argument("--lm", help="an ARPA file, from there too")
    parser.add_argument("--networks", nargs="+", choices=OPTIMIZERS, default=list(OPTIMIZERS))
    parser.add_argument("--device", choices=SIZES, default="cpu")
    parser.add_argument("--epochs", type=int, default=8)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1234])
    args = parser.parse_args()
    if not (args.checkout / "run_exp.py").is_file():
        parser.error(f"{args.checkout} has no run_exp.py. Name a checkout of pytorch-kaldi.")
    prepare(args.corpus, args.work / "experiment", args.lexicon, args.lm)
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[-args.threads :])
    for kind in args.networks:
        for seed in args.seeds:
            folder = Path(tempfile.mkdtemp(prefix=f"{kind}-{seed}-", dir=args.work))
            print(f"{kind}, seed {seed}, in {folder}:", flush=True)
            write_cfg(folder / "versus.cfg", kind, args.device, args.epochs, args.threads, seed)
            compare(args.checkout, args.work / "experiment", folder, args.threads)


if __name__ == "__main__":
    main()
