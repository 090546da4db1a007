# The run's pictures. `snakemake --report` shows them too.
use rule step as charts with:
    input:
        flow.inputs("charts"),
    output:
        **{
            name: report(path, category="Charts", labels={"chart": Path(path).stem})
            for name, path in flow.outputs("charts").items()
        },
    log:
        flow.log("charts"),


# Scores, charts, errors and provenance on one page.
use rule step as report with:
    input:
        flow.inputs("report"),
    output:
        **flow.outputs("report"),
    log:
        flow.log("report"),
