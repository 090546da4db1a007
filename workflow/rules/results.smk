# An experiment's model and its epochs.
use rule step as publish_model with:
    input:
        flow.inputs("publish_model"),
    output:
        **flow.outputs("publish_model"),
    log:
        flow.log("publish_model"),


# A network output as ark and scp.
use rule step as save_output with:
    input:
        flow.inputs("save_output"),
    output:
        **flow.outputs("save_output"),
    log:
        flow.log("save_output"),


# A set's hypotheses and errors.
use rule step as score with:
    input:
        flow.inputs("score"),
    output:
        **flow.outputs("score"),
    log:
        flow.log("score"),


# Every score, in one table.
use rule step as wer with:
    input:
        flow.inputs("wer"),
    output:
        **flow.outputs("wer"),
    log:
        flow.log("wer"),
