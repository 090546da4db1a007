"""Phone-aligned lattices in Kaldi's text form, in which each arc is a phone and its frames."""

from collections.abc import Iterator, Mapping


def _stretched(lattice: str, frames: Mapping[str, int]) -> Iterator[str]:
    key, *lines = lattice.splitlines()
    arcs = [fields for fields in map(str.split, lines) if len(fields) > 2]
    times = {arcs[0][0]: 0}
    for source, target, _, weight in arcs:  # Kaldi has sorted the states topologically
        times[target] = times[source] + weight.count("_") + 1
    scale = frames[key.strip()] / max(times.values())
    yield key
    for source, target, phone, weight in arcs:
        length = round(times[target] * scale) - round(times[source] * scale)
        yield f"{source} {target} {phone} {weight.rpartition(',')[0]},{'_'.join('1' * length)}"
    yield from (line for line in lines if len(line.split()) <= 2)
    yield "\n"


def stretched(archive: str, frames: Mapping[str, int]) -> Iterator[bytes]:
    r"""The lattices with their times scaled, so that each lasts its number of `frames`.

    Only the number of an arc's transition ids is kept.

    >>> print(*stretched("a \n0 1 7 2,0,5_6\n1 2 9 0,0,3\n2 1,0,\n\n", {"a": 6}))
    b'a \n0 1 7 2,0,1_1_1_1\n1 2 9 0,0,1_1\n2 1,0,\n\n'
    """
    for lattice in filter(str.strip, archive.split("\n\n")):
        yield "\n".join(_stretched(lattice, frames)).encode()
