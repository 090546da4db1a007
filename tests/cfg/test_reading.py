import configparser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from werflow.common.errors import WerflowError
from werflow.config.load import load, resolve
from werflow.tools.cfg.convert import convert
from werflow.tools.cfg.reading import Cfg, is_cfg
from werflow.tools.cfg.writing import as_yaml

seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)
names = st.text("abcXYZ_", min_size=1, max_size=5)
texts = st.text("ab01=:|*,[]é -", min_size=1, max_size=12).map(str.strip).filter(bool)
options = st.dictionaries(names.map(str.lower), st.lists(texts, min_size=1, max_size=3), max_size=4)


@seeded
@given(st.dictionaries(names, options, min_size=1, max_size=3), st.randoms(use_true_random=True))
def test_any_layout_gives_configparsers_values_with_their_lines(tmp_path_factory, sections, random):
    path, lines, expected = tmp_path_factory.getbasetemp() / "layout.cfg", [], {}
    for section, values in sections.items():
        lines.append(f"[{section}]")
        for key, parts in values.items():
            for index, part in enumerate(parts):
                lines += random.choice([[], [], [""], ["# a = 1"], ["  ; [b]"]])
                start = random.choice([key, key.upper()]) + random.choice(["=", " = ", ":", "\t: "])
                lines.append((random.choice(["\t", "    "]) if index else start) + part)
                expected.setdefault((section, key), []).append((part, f"{path}:{len(lines)}"))
    encoding = random.choice(["utf-8", "utf-8-sig", "utf-16"])
    path.write_bytes(random.choice(["\n", "\r\n"]).join(lines).encode(encoding))
    plain = configparser.ConfigParser()
    plain.read_string("\n".join(lines))
    read = {(n, key): s.lines(key) for n, s in Cfg(path).sections.items() for key in s.values}
    assert read == expected
    for (section, key), found in read.items():
        assert [line.text for line in found] == list(filter(None, plain[section][key].split("\n")))


@settings(seeded, max_examples=150)
@given(st.randoms(use_true_random=True))
def test_a_damaged_cfg_is_refused_by_name_or_survives_as_yaml(tmp_path_factory, sample, random):
    path, lines = tmp_path_factory.getbasetemp() / "damaged.cfg", sample.splitlines()
    at = random.randrange(len(lines))
    line, cut = lines[at], random.randint(0, len(lines[at]))
    junk = random.choice(["", "-1", "nan", "1e3", "%", "a,b", "1*2|", "True", "[x]", "=", "\x85"])
    value = f"{line.partition('=')[0]}={junk}"
    broken = [[], [line, line], [line[:cut], line[cut:]], [line.strip()], [f"  {line}"], [value]]
    lines[at : at + 1] = random.choice(broken)
    path.write_text("\n".join(lines))
    try:
        imported, refusal = convert(path), None
    except WerflowError as error:
        imported, refusal = None, str(error)
    if imported:
        (written := path.with_suffix(".yaml")).write_text(as_yaml(imported))
        assert load([written]) == resolve(imported.values)
    else:
        assert str(path) in refusal


@pytest.mark.parametrize(
    ("old", "new", "culprit", "said"),
    [
        ("ark:- ark:- |\n", "ark:- ark:-\n|\n", "|", "broken in two"),
        ("0 ark:- ark:- |", "0\n    ark:- ark:- |", "    ark:- ark:- |", "on one line"),
        ("seed = 7", "seed = 7\nSEED = 8", "SEED = 8", "already set"),
        ("[batches]", "[exp] ", "[exp] ", "a second [exp]"),
        ("seed = 7", "seed = 7\n  8", "  8", "Remove the indent"),
        ("seed = 7", "seed = 7%", "seed = 7%", "%%"),
        ("arch_lr = 0.1", "arch_lrr = 0.1", "[architecture1]", "Is arch_lrr"),
        ("# Two", "Two", "Two", "expected a section"),
    ],
)
def test_a_fault_in_the_text_gets_its_line(cfg, sample, old, new, culprit, said):
    cfg.write_text(text := sample.replace(old, new, 1))
    line = next(n for n, each in enumerate(text.splitlines(), 1) if each.startswith(culprit))
    with pytest.raises(WerflowError) as refusal:
        convert(cfg)
    assert str(refusal.value).startswith(f"{cfg}:{line}: ")
    assert said in str(refusal.value)


def test_defaults_interpolation_and_trailing_comments(cfg, sample):
    before = convert(cfg)
    text = sample.replace("fea_lst=data/", "fea_lst=%(root)s/").replace("= 64", "= 64  # frames")
    cfg.write_text(text + "[DEFAULT]\nroot = data\n")
    assert convert(cfg) == before


def test_a_cfg_is_known_by_its_name_or_its_first_line(tmp_path, sample):
    for name, text in {"a.conf": sample, "b.CFG": "", "c.yaml": "# [exp]\nseed: 1\n"}.items():
        (tmp_path / name).write_text(text)
    assert [is_cfg(path) for path in sorted(tmp_path.iterdir())] == [True, True, False]


def test_both_kinds_of_override(cfg):
    overrides = [
        "--exp,N_epochs_tr=5",
        "--exp,nr_of_valid_per_epoch=2",
        '--dataset3,fea,1,fea_lst="my data/100%.scp"',
        "--dataset3,fea,1,fea_opts=select-feats --print-args=false 1,2 ark:- ark:- |",
    ]
    values = convert(cfg, overrides).values
    assert (values["train"]["epochs"], values["train"]["validations"]) == (5, 2)
    archives = values["datasets"]["test"]["archives"]
    assert archives["mfcc"]["scp"] == "data/test/feats.scp"
    assert archives["energy"] == {
        "scp": "my data/100%.scp",
        "pipe": "select-feats --print-args=false 1,2 ark:- ark:-",
    }


@pytest.mark.parametrize(
    ("override", "said"),
    [
        ("--exp,seed", "write --section,field=value"),
        ("--exps,seed=1", "Did you mean 'exp'"),
        ("--exp,sed=1", "Did you mean 'seed'"),
        ("--dataset1,fea,2,fea_lst=x", "has 2 of fea_lst"),
        ("--exp,n_epochs_tr=0", "n_epochs_tr: Input should be greater"),
    ],
)
def test_a_bad_override_is_named(cfg, override, said):
    with pytest.raises(WerflowError, match=said) as refusal:
        convert(cfg, [override])
    assert str(refusal.value).startswith(override.partition("=")[0])
