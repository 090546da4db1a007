"""A script: runs the `run_exp.py` of the current folder, with two changes made in memory.

Its forward pass stays in the process, as on a GPU, because the one for CPUs crashes. And it draws
no curves, since werflow draws none on its way to a WER.
"""

import ast
import importlib
import os
import sys
from pathlib import Path

SCRIPT = "run_exp.py"
FORKS = "_run_forwarding_in_subprocesses"


def main() -> None:
    sys.path.insert(0, os.getcwd())
    tree = ast.parse(Path(SCRIPT).read_bytes())
    for node in tree.body:
        if isinstance(node, ast.FunctionDef) and node.name == FORKS:
            node.body = [ast.Return(ast.Constant(False))]
    vars(importlib.import_module("utils"))["create_curves"] = lambda *_: None
    exec(compile(ast.fix_missing_locations(tree), SCRIPT, "exec"), {"__name__": "__main__"})


if __name__ == "__main__":
    main()
