"""The history as a page."""

from datetime import timedelta
from pathlib import Path

import jinja2

from werflow.common.files import write_text
from werflow.tools.track import charts
from werflow.tools.track.workdir import Workdir


def write(workdir: Workdir, line: list[str]) -> Path:
    """Write history.html and history.png, unless they are current. `line` is the branch."""
    path, chart = workdir.root / "history.html", workdir.root / "history.png"
    on_line = set(line)
    records = [workdir.records[commit] for commit in line if commit in workdir.records]
    others = [record for record in workdir.records.values() if record.commit not in on_line]
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("werflow.tools.track", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["duration"] = lambda seconds: str(timedelta(seconds=round(seconds)))
    text = templates.get_template("history.html.j2").render(
        state=workdir.state, records=records, others=others
    )
    current = path.exists() and path.read_bytes() == text.encode()
    if records and not (current and chart.exists()):
        charts.draw_history(records, chart)
    if not current:
        write_text(path, text)
    return path
