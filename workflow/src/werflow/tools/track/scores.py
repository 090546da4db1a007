"""Reading a commit's error rates, and judging them against another commit's."""

import re
import shutil
from collections.abc import Iterable
from pathlib import Path

from werflow.common.errors import WerflowError
from werflow.scoring import bootstrap
from werflow.scoring.errors import Counts, count
from werflow.scoring.summary import read_alignments
from werflow.tools.track.records import Change, CommitRecord, ErrorRate
from werflow.tools.track.workdir import Workdir

_LINE = re.compile(
    r"%WER +(?P<wer>\d+(?:\.\d+)?)%?(?!\S)"
    r"(?: +\[ *(?P<errors>\d+) */ *(?P<words>\d+)[^]]*\](?: +\[PARTIAL\])?)?(?P<name>.*)"
)
_WEIGHTS = re.compile(r"/wer_\d+(_[\d.]+)?$")  # Kaldi's best_wer.sh names the winning weights

Utterances = dict[str, tuple[list[str], Counts]]


def parse(lines: Iterable[str]) -> list[ErrorRate]:
    """The last `%WER` line of each name.

    >>> lines = ["%WER 9.1", "%WER 6.86 [ 53 / 773, 13 ins, 2 del, 38 sub ] exp/test/wer_9_0.5"]
    >>> [(score.name, score.wer, score.words) for score in parse([*lines, "%WER 8", "%WER nan"])]
    [('WER', 8.0, None), ('exp/test', 6.86, 773)]
    """
    scores = {}
    for match in filter(None, map(_LINE.search, lines)):
        name = _WEIGHTS.sub("", match["name"].strip()) or "WER"
        scores[name] = ErrorRate.model_validate(match.groupdict() | {"name": name})
    return list(scores.values())


def attach_alignment(score: ErrorRate, results: Path, kept: Path, workdir: Workdir) -> None:
    """Keep the alignment behind a score, if there is one that adds up to it."""
    experiment, _, dataset = score.name.rpartition("/")
    source = results / experiment / "decode" / dataset / "alignment.txt"
    try:
        counts = [errors for _, errors in _utterances(source).values()]
    except WerflowError:
        return
    total = sum(counts, Counts())
    if (total.errors, total.words) == (score.errors, score.words):
        shutil.copyfile(source, kept)
        score.alignment, score.interval = workdir.relative(kept), bootstrap.interval(counts)


def compare(before: CommitRecord, after: CommitRecord, root: Path, margin: float) -> list[Change]:
    """A change for each name that both commits scored."""
    old = {score.name: score for score in before.results}
    return [_change(old[new.name], new, root, margin) for new in after.results if new.name in old]


def _change(old: ErrorRate, new: ErrorRate, root: Path, margin: float) -> Change:
    a, b = (_kept(score, root) for score in (old, new))
    if a and a.keys() == b.keys() and all(a[utt][0] == b[utt][0] for utt in a):
        gap = bootstrap.paired([a[utt][1] for utt in a], [b[utt][1] for utt in a])
        interval = (gap.low, gap.high)
        return Change(name=new.name, delta=gap.delta, regression=gap.low > 0, interval=interval)
    delta = round(new.wer - old.wer, 9)
    return Change(name=new.name, delta=delta, regression=delta > margin, margin=margin)


def _kept(score: ErrorRate, root: Path) -> Utterances:
    present = score.alignment and (root / score.alignment).exists()
    return _utterances(root / str(score.alignment)) if present else {}


def _utterances(path: Path) -> Utterances:
    utterances = {}
    for utt, pairs in read_alignments(path).items():
        ref, hyp = ([p[side] or "" for p in pairs if p[side] is not None] for side in (0, 1))
        utterances[utt] = ref, count(ref, hyp)
    return utterances
