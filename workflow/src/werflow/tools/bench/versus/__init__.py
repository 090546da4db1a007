"""werflow beside the tools that it replaces. docs/speed.md describes the rows.

The public names are `Setup`, `Metrics`, `ROWS` and the rows themselves. A row takes a `Setup` and
returns named numbers; `Setup.rival` says what the networks are compared with.
"""

from collections.abc import Callable

from werflow.tools.bench.versus.alignment import alignment
from werflow.tools.bench.versus.networks import ligru, ligru_gpu, mlp, mlp_gpu
from werflow.tools.bench.versus.overhead import overhead
from werflow.tools.bench.versus.setup import Metrics, Setup

ROWS: dict[str, Callable[[Setup], Metrics]] = {
    row.__name__: row for row in (ligru, mlp, overhead, alignment, ligru_gpu, mlp_gpu)
}

__all__ = [
    "ROWS",
    "Metrics",
    "Setup",
    "alignment",
    "ligru",
    "ligru_gpu",
    "mlp",
    "mlp_gpu",
    "overhead",
]
