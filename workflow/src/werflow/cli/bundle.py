"""Where the workflow's own files are: in the wheel, or in the checkout."""

from pathlib import Path

_PACKAGE = Path(__file__).parents[1]
ROOT = _PACKAGE / "bundle" if (_PACKAGE / "bundle").is_dir() else _PACKAGE.parents[2]
SNAKEFILE = str(ROOT / "workflow/Snakefile")
"""For `module` in a user's own Snakefile."""
