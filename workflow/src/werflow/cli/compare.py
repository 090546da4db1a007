"""`werflow compare`."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument

from werflow.common.errors import WerflowError, suggest

HELP = "NAME or NAME/SET as in wer.txt, or a folder such as ../old/results/NAME/decode/SET."


def _scored(given: str) -> dict[str, Path]:
    """The folders of the scored sets that an argument stands for, by set."""
    score, kinds = "score.json", {"decode": "", "baseline": ".baseline", "runtime": ".runtime"}
    known = [f.parent for kind in kinds for f in sorted(Path().glob(f"results/*/{kind}/*/{score}"))]
    systems = [folder.parents[1].name + kinds[folder.parent.name] for folder in known]
    name, _, wanted = given.rstrip("/").partition("/")
    path = Path(given).expanduser()
    if name in systems and not (path / score).exists():
        folders = {f.name: f for f, system in zip(known, systems, strict=True) if system == name}
        if wanted and wanted not in folders:
            raise WerflowError(f"{name} has no set {wanted!r}.{suggest(wanted, folders)}")
        return {wanted: folders[wanted]} if wanted else folders
    for pattern in (score, f"*/{score}", f"*/*/{score}"):
        files = sorted(path.glob(pattern))
        if files:
            return {file.parent.absolute().name: file.parent for file in files}
    hint = suggest(name, systems) if systems else " Run the workflow first."
    raise WerflowError(f"{given}: neither a scored experiment here nor a decode folder.{hint}")


def _read(folder: Path) -> tuple[str, dict[str, Any]]:
    """The unit, and each utterance's reference and hypothesis."""
    from werflow.common.files import read_json
    from werflow.scoring.summary import read_alignments

    score, alignment = folder / "score.json", folder / "alignment.txt"
    try:
        unit = read_json(score)["unit"]
    except (ValueError, LookupError, TypeError):
        raise WerflowError(f"{score}: damaged. Run the workflow again.") from None
    return unit, {
        key: [[pair[side] for pair in pairs if pair[side]] for side in (0, 1)]
        for key, pairs in read_alignments(alignment).items()
    }


def _report(first: Path, second: Path) -> str | None:
    from werflow.scoring.bootstrap import paired
    from werflow.scoring.errors import Counts, count

    (unit, a), (_, b) = _read(first), _read(second)
    if not a and not b:
        return None
    for key in sorted(a.keys() | b.keys()):
        if key not in a or key not in b or a[key][0] != b[key][0]:
            raise WerflowError(
                f"{first} and {second} were scored against different references, as at utterance "
                f"{key!r}. Compare them on the same set, with the same `score` settings."
            )
    counts = [[count(*side[key]) for key in sorted(side)] for side in (a, b)]
    lines = [
        f"{label}  {sum(system_counts, Counts()).kaldi_line(unit)} {folder}"
        for label, system_counts, folder in zip("AB", counts, (first, second), strict=True)
    ]
    return "\n".join([*lines, paired(*counts).describe("A", "B")])


def compare(
    a: Annotated[str, Argument(help=HELP)], b: Annotated[str, Argument(help="The same, for B.")]
) -> None:
    """Print two systems' error rates, and the difference with its paired bootstrap interval."""
    first, second = _scored(a), _scored(b)
    pairs = [(first[name], second[name]) for name in first if name in second]
    if len(first) == len(second) == 1:
        pairs = list(zip(first.values(), second.values(), strict=True))
    reports = [report for pair in pairs if (report := _report(*pair))]
    if not reports:
        raise WerflowError(f"{a} and {b} share no set with transcripts. Name each as NAME/SET.")
    print("\n\n".join(reports))
