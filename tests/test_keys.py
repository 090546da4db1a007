"""A step's key holds the code that decides its outputs, and no wording."""

import ast
import re
from importlib import import_module

import pytest

from werflow.engine import code, definitions
from werflow.engine.inputs import File
from werflow.engine.layout import PACKAGES, SOURCE
from werflow.engine.step import Result, Step, inputs_in

SENTENCE = re.compile(r"[a-z']+ [a-z']+ [a-z']+\b.*[.?:]\s*$")


def step_kinds():
    modules = [
        import_module(f"werflow.steps.{f.stem}") for f in code.PACKAGE.glob("steps/[!_]*.py")
    ]
    classes = {
        value for module in modules for value in vars(module).values() if isinstance(value, type)
    }
    return [kind for kind in classes if issubclass(kind, Step) and kind not in (Step, Result)]


def digests(tmp_path, source):
    header = "from werflow.common.errors import Message, WerflowError\n"
    header += "from werflow.common.screen import screen\n"
    (tmp_path / "module.py").write_text(header + source)
    return definitions.definitions(tmp_path / "module.py", "werflow.module")["f"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('def f(x): raise WerflowError("no.")', 'def f(x): raise WerflowError(f"not {g(x)}.")'),
        ('A = "a"\ndef f(): raise WerflowError(A)', 'def f(): raise WerflowError("b")'),
        ('def f(x):\n screen.say("a")\n return x', "def f(x):\n return x"),
        ('def f(x):\n a = "a"\n b = f"{a}."\n raise KeyError(b)', "def f(x):\n raise KeyError"),
        ('def f() -> Message: return "a"', 'def f() -> Message: return "b"'),
        ("def f(x: int) -> int: return x", 'def f(x):\n "Doc."\n return x'),
        ('class f:\n x = 1\n @model_validator(mode="after")\n def _v(s): pass', "class f:\n x = 1"),
    ],
)
def test_wording_does_not_count(tmp_path, before, after):
    assert digests(tmp_path, before) == digests(tmp_path, after)


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ('def f(): return "a b c."', 'def f(): return "a b d."'),
        ("def f(): raise KeyError()", "def f(): raise OSError()"),
        ("def f(): screen.say(write(1))", "def f(): screen.say(write(2))"),
        ('def f(out): print("a", file=out)', 'def f(out): print("b", file=out)'),
        ('def f(out):\n a = "a"\n out.write(a)', 'def f(out):\n a = "b"\n out.write(a)'),
        ("from math import ceil as r\ndef f(): r(1)", "from math import floor as r\ndef f(): r(1)"),
    ],
)
def test_what_could_change_an_output_counts(tmp_path, before, after):
    assert digests(tmp_path, before) != digests(tmp_path, after)


def test_no_message_is_in_the_key_of_any_work():
    """Results are left out, since their files hold sentences. To mend a failure, move the text into
    the `raise` or the `screen.say`, or into a function that returns a `Message`.
    """
    kinds = [kind for kind in step_kinds() if not issubclass(kind, Result)]
    names = [f"{kind.__module__}.{kind.__name__}" for kind in kinds]
    networks = (f.relative_to(SOURCE).with_suffix("") for f in code.PACKAGE.glob("models/*.py"))
    names += [".".join(path.parts) for path in networks if path.stem != "trial"]
    reached, found = code.reached(names)[0], []
    for module in {module for module, _ in reached}:
        defining, _ = definitions.statements(SOURCE / f"{module.replace('.', '/')}.py", module)
        own = (s for name, some in defining.items() if (module, name) in reached for s in some)
        texts = (n for s in own for n in ast.walk(s) if isinstance(n, ast.Constant | ast.JoinedStr))
        said = (ast.unparse(text).rstrip("'\"") for text in texts)
        found += [f"{module}: {text}" for text in said if SENTENCE.search(text)]
    assert len(reached) > 300
    assert not found, "\n".join(sorted(found))


def test_training_holds_no_monitor_and_no_audio_reader():
    (kind,) = [kind for kind in step_kinds() if kind.rule == "train_chunk"]
    parts = code.of_step(kind).parts()
    assert "werflow.training.loop.train" in parts
    assert [name for name in parts if re.search(r"\.(monitor|corpus|audio)\.", name)] == []


def test_every_data_file_of_the_workflow_is_in_a_key(tunes):
    tunes.configure(train={"cuda_graphs": True})
    held = (value for step in tunes.plan().steps for value in inputs_in(step))
    keyed = {value.path for value in held if isinstance(value, File)}
    files = (path for package in PACKAGES for path in (SOURCE / package).rglob("*.*"))
    data = {path for path in files if path.suffix not in (".py", ".pyc", ".typed")}
    beside_the_workflow = {path for path in data if "track" in path.parts}
    assert data - keyed == beside_the_workflow
