from werflow.plan.production import exported


# An experiment as one folder, for `werflow transcribe`.
use rule step as export with:
    input:
        flow.inputs("export"),
    output:
        **flow.outputs("export"),
    log:
        flow.log("export"),


rule exports:
    """Export every experiment."""
    input:
        exported(flow.jobs),
