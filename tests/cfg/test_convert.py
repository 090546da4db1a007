import re

import pytest

from werflow.common.errors import WerflowError
from werflow.config.load import load
from werflow.tools.cfg.convert import convert
from werflow.tools.cfg.networks import KINDS
from werflow.tools.cfg.writing import as_yaml

STACK = "hidden_size=8 num_layers=2 dropout=0.1 bidirectional=True"
CUDNN = f"{STACK} bias=False batch_first=False"
STACKED = {"layers": 2, "size": 8, "dropout": 0.1, "bidirectional": True}
NORMS = "use_batchnorm=False,True use_laynorm=False,True use_batchnorm_inp=True use_laynorm_inp=0"
NORMED = {"batch_norm": [False, True], "layer_norm": [False, True], "input_batch_norm": True}
LAYERS = "act=elu,elu drop=0.1,0.2"
LAYERED = {"size": [8, 4], "activation": "elu", "dropout": [0.1, 0.2]}
CELL = f"lay=8,4 {LAYERS} {NORMS} bidir=True orthinit=False"
CELLED = LAYERED | NORMED | {"bidirectional": True, "orthogonal": False}
FILTERS = f"N_filt=8,4 len_filt=5,3 max_pool_len=2,1 {LAYERS} {NORMS}"
FILTERED = LAYERED | NORMED | {"kernel": [5, 3], "pool": [2, 1]}
CLASSES = {
    "MLP": ("dnn_", f"lay=8,4 {LAYERS} {NORMS}", {"type": "mlp"} | LAYERED | NORMED),
    "RNN": ("rnn_", CELL, {"type": "rnn"} | CELLED),
    "LSTM": ("lstm_", CELL, {"type": "lstm"} | CELLED),
    "GRU": ("gru_", CELL, {"type": "gru"} | CELLED),
    "liGRU": ("ligru_", CELL, {"type": "ligru"} | CELLED),
    "minimalGRU": ("minimalgru_", CELL, {"type": "minimal_gru"} | CELLED),
    "QLSTM": (
        "",
        "lstm_lay=8,4 lstm_act=elu,elu lstm_drop=0.1,0.2 lstm_bidir=False autograd=True "
        "quaternion_init=unitary",
        {"type": "qlstm", "init": "unitary"} | LAYERED,
    ),
    "fusionRNN_jit": (
        "fusionRNN_",
        "lay=8,4 drop=0.1,0.2 bidir=False do_fusion=True number_of_mic=2 fusion_layer_size=12 "
        "fusion_act=tanh fusion_reduce=mean",
        {"type": "fusion_rnn", "layers": 2, "size": 8, "dropout": 0.1, "microphones": 2}
        | {"fusion_size": 12, "fusion_activation": "tanh", "fusion_reduce": "mean"},
    ),
    "SRU": (
        "sru_",
        f"{STACK} rnn_dropout=0.3 use_tanh=False use_relu=True use_selu=False weight_norm=False "
        "layer_norm=True is_input_normalized=False has_skip_term=False rescale=True "
        "highway_bias=-2 n_proj=4",
        {"type": "sru", "input_dropout": 0.3, "activation": "relu", "layer_norm": True}
        | {"skip": False, "highway_bias": -2, "projection": 4}
        | STACKED,
    ),
    "LSTM_cudnn": ("", CUDNN, {"type": "lstm_cudnn", "bias": False, "orthogonal": False} | STACKED),
    "GRU_cudnn": ("", CUDNN, {"type": "gru_cudnn", "bias": False} | STACKED),
    "RNN_cudnn": (
        "",
        f"{CUDNN} nonlinearity=relu",
        {"type": "rnn_cudnn", "bias": False, "activation": "relu"} | STACKED,
    ),
    "CNN": ("cnn_", FILTERS, {"type": "cnn"} | FILTERED),
    "SincNet": (
        "sinc_",
        f"{FILTERS} sample_rate=8000 min_low_hz=50 min_band_hz=20",
        {"type": "sincnet", "sample_rate": 8000, "min_band_hz": 20} | FILTERED,
    ),
    "logMelFb": (
        "logmelfb_",
        "nr_filt=20 stft_window_size=200 stft_window_shift=80 nr_sample_rate=8000",
        {"type": "log_mel", "filters": 20, "window": 200, "shift": 80, "sample_rate": 8000},
    ),
    "channel_averaging": (
        "chAvg_",
        "channelWeights=1,1",
        {"type": "channel_average", "weights": [1, 1]},
    ),
}
FRAME_CLASSES = {"MLP", "CNN", "SincNet", "logMelFb", "channel_averaging"}


def with_trunk(cfg, name, prefix, options, *overrides):
    lines = "".join(f"{prefix}{option}\n" for option in options.split())
    cfg.write_text(re.sub(r"(dnn_.*\n)+", lines, cfg.read_text(), count=1))
    sequential = f"--architecture1,arch_seq_model={name not in FRAME_CLASSES}"
    return convert(cfg, [f"--architecture1,arch_class={name}", sequential, *overrides])


def experiment(cfg, *overrides):
    """By way of the printed YAML."""
    (written := cfg.with_suffix(".yaml")).write_text(as_yaml(convert(cfg, overrides)))
    return load([written]).experiments["two_streams"]


def test_the_config_says_only_what_is_not_a_default(cfg):
    values = convert(cfg).values
    assert values["train"] == {
        "epochs": 2,
        "batch_size": 64,
        "optimizer": {"type": "sgd", "momentum": 0.5},
        "lr": 0.1,
    }
    assert values["model"]["networks"] == {
        "trunk": {"type": "mlp", "layers": 2, "size": 96, "dropout": 0.1, "batch_norm": True},
        "senone_head": {"type": "mlp", "size": "N_out_senones", "activation": "softmax"},
        "phone_head": {"type": "mlp", "size": "N_out_phones", "activation": "softmax"},
    }
    assert values["model"]["context"] == {"mfcc": [3, 2]}
    assert values["labels"] == {"senones": {"unit": "pdf"}, "phones": {"unit": "phone"}}
    assert values["decode"] == {"beam": 11, "lattice_beam": 4}
    assert values["score"] == {"lm_weights": [8, 9, 10], "penalties": [0]}
    assert (values["seed"], values["device"], values["graph"]) == (7, "cpu", "exp/tri1/graph")
    assert "use" not in values
    assert "alignments" not in values["datasets"]["test"]


@pytest.mark.parametrize("name", KINDS)
def test_every_class(cfg, name):
    prefix, options, expected = CLASSES[name]
    imported = with_trunk(cfg, name, prefix, options)
    assert imported.values["model"]["networks"]["trunk"] == expected
    assert not [note for note in imported.notes if "ignored" in note]
    lengths = [imported.values["train"].get(key) for key in ("start_length", "length_growth")]
    assert lengths == ([None, None] if name in FRAME_CLASSES else [50, 3])


def test_the_first_layer_norm_of_a_sequence_model_is_off_as_it_was(cfg):
    imported = with_trunk(cfg, "GRU", "gru_", CELL, "--architecture1,gru_use_laynorm=True,True")
    assert imported.values["model"]["networks"]["trunk"]["layer_norm"] == [False, True]
    assert any("off in the first layer" in note for note in imported.notes)


def test_a_class_of_ones_own_keeps_its_options(cfg):
    options = "width=N_out_phones scale=1e-3 drop=0.1*1|0.3*1"
    with_trunk(cfg, "Mine", "my_", options)
    own = experiment(cfg, "--architecture1,arch_library=nets", "--architecture1,arch_class=Mine")
    trunk = own.model.networks["trunk"]
    assert (trunk.type, trunk.library, trunk.class_name) == ("custom", "nets", "Mine")
    assert trunk.options == {"my_width": "N_out_phones", "my_scale": "1e-3", "my_drop": "0.1"}
    assert own.train.of("trunk").dropout == "0.1*1|0.3*1"


def test_each_network_keeps_its_own_training(cfg, sample):
    adam = "arch_opt = adam\nopt_betas = 0.8,0.9\nopt_eps = 1e-8\nopt_amsgrad = True"
    cfg.write_text(sample.replace("arch_opt = sgd", adam, 1))
    train = experiment(
        cfg,
        "--architecture1,dnn_drop=0.1*1 | 0.2*1,0.3",
        "--architecture2,arch_lr=0.1*2",
        "--architecture3,arch_freeze=True",
        "--architecture3,arch_pretrain_file=old.safetensors",
    ).train
    trunk, senones, phones = map(train.of, ["trunk", "senone_head", "phone_head"])
    assert trunk.optimizer.options == {"betas": (0.8, 0.9), "amsgrad": True}
    assert (trunk.rate, senones.rate) == (0.1, 0.1)
    assert (trunk.dropout, senones.dropout) == (["0.1*1|0.2*1", 0.3], None)
    assert (senones.optimizer.options, senones.freeze) == ({"momentum": 0.5}, False)
    assert (phones.freeze, phones.pretrained) == (True, "old.safetensors")


def test_several_outputs_with_a_counts_file_and_a_graph_for_one_set(cfg):
    own = experiment(
        cfg,
        "--forward,forward_out=hidden,senone_scores",
        "--forward,normalize_posteriors=False,True",
        "--forward,normalize_with_counts_from=none,pdf.counts",
        "--forward,save_out_file=True,False",
        "--forward,require_decoding=False,True",
        "--dataset3,lab,0,lab_graph=big/graph",
    )
    assert {name: output.model_dump() for name, output in own.model.outputs.items()} == {
        "hidden": {"priors": None, "decode": False, "save": True},
        "senone_scores": {"priors": "senones", "decode": True, "save": False},
    }
    assert own.labels["senones"].counts == "pdf.counts"
    assert (own.graph, own.datasets["test"].graph) == ("exp/tri1/graph", "big/graph")


def test_a_production_set_needs_no_labels(cfg, sample):
    labels = "lab = lab_name=none\n  lab_data_folder=new\n  lab_graph=exp/tri1/graph\nn_chunks=1\n"
    start = sample.index("lab = ", sample.index("[dataset3]"))
    cfg.write_text(sample[:start] + labels + sample[sample.index("[data_use]") :])
    own = experiment(cfg, "--architecture3,dnn_lay=39")
    assert (own.datasets["test"].dir, own.datasets["test"].alignments) == ("new", None)
    assert own.model.networks["phone_head"].size == "N_out_phones"


def test_forwarding_the_validation_set_leaves_no_test_set(cfg):
    own = experiment(cfg, "--data_use,forward_with=dev")
    assert (own.decoded_sets, own.test_sets) == (["dev"], [])


def test_timits_scorer_maps_phones(cfg):
    score = experiment(cfg, "--decoding,scoring_script=local/score_phrich.sh").score
    assert (score.map, score.ignore) == ("scripts/conf/phones.60-48-39.map", ["sil"])


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("seed = 7", "seed = 7\nmulti_gpu = True", "x.cfg:8: multi_gpu: a network trains on one"),
        ("seed = 7", "seed = 7\ncmd = qsub", "x.cfg:8: cmd: for a cluster"),
        ("seed = 7", "seed = 7\ncolour = red", "x.cfg:8: colour: ignored"),
        ("cw_left=3", "cw_left=3\n  cw_mid=1", "cw_mid: ignored"),
        ("[batches]", "[extra]\n[batches]", "[extra] is left out"),
        ("[batches]", "[batches]\nbatch_size_valid = 8", "no use for batch_size_valid"),
        ("=auto", "=my.counts", "lab_count_file: priors come from"),
        ("0.1,0.1", "0.1,0.1,0.5", "dnn_drop: 3 values for the 2 layers"),
        ("(mfcc,energy)", "(mfcc,mfcc)", "does not read energy"),
        ("(phone_head,", "(senone_head,", "[architecture3] is left out"),
        ("forward_with = test", "forward_with = test,train", "train is trained on"),
        ("--max-lmwt 10", "--max-lmwt 10 --mbr true", "'--mbr true' has no counterpart"),
        ("local/score_wsj.sh", "/mine/score.sh", "scoring_script: it is not run"),
    ],
)
def test_what_is_not_honoured_is_named(cfg, sample, old, new, said):
    assert said not in as_yaml(convert(cfg))
    cfg.write_text(sample.replace(old, new, 1))
    comments = [line for line in as_yaml(convert(cfg)).splitlines() if line.startswith("# ")]
    assert any(said in line for line in comments)


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("--architecture1,arch_pretrain_file=final.pkl", "does not load pickles"),
        ("--architecture1,arch_seq_model=True", "trains on frames"),
        ("--architecture1,dnn_drop=0.1", "1 values for the 2 layers"),
        ("--architecture1,dnn_act=relu,gelu", "dnn_act: expected one of"),
        ("--architecture1,opt_momentum=much", "opt_momentum: Input should be a valid number"),
        ("--batches,max_seq_length_train=3200,3200,20,20", "one frame rate"),
        ("--dataset2,fea,0,cw_left=4", "Make every set alike"),
        ("--dataset1,lab,1,lab_opts=ali-to-phones", "--per-frame=true"),
        ("--data_use,valid_with=devv", "Did you mean 'dev'"),
        ("--model,model=out=compute(trunk,mfc)", "Did you mean 'mfcc'"),
        ("--forward,forward_out=scores", "has no 'scores'"),
        ("--decoding,scoring_opts=--min-lmwt 9 --max-lmwt 3", "whole LM weights"),
    ],
)
def test_what_would_be_another_experiment_is_refused(cfg, override, said):
    with pytest.raises(WerflowError, match=said) as refusal:
        convert(cfg, [override])
    assert str(refusal.value).startswith(override.partition("=")[0])
