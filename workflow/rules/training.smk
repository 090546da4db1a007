# The seeded or pretrained weights.
use rule step as init_model with:
    input:
        flow.inputs("init_model"),
    output:
        **flow.outputs("init_model"),
    log:
        flow.log("init_model"),


# One chunk of one epoch.
use rule step as train_chunk with:
    input:
        flow.inputs("train_chunk"),
    output:
        **flow.outputs("train_chunk"),
    log:
        flow.log("train_chunk"),
    priority: 1


# Chunks' checkpoints are temporary, but for those that are validated.
use rule step as keep_checkpoint with:
    input:
        flow.inputs("keep_checkpoint"),
    output:
        **flow.outputs("keep_checkpoint"),
    log:
        flow.log("keep_checkpoint"),
    priority: 2


# Dev loss and frame error, which set the next rate.
use rule step as validate with:
    input:
        flow.inputs("validate"),
    output:
        **flow.outputs("validate"),
    log:
        flow.log("validate"),
    priority: 2


# The checkpoint that did best on dev.
use rule step as select_model with:
    input:
        flow.inputs("select_model"),
    output:
        **flow.outputs("select_model"),
    log:
        flow.log("select_model"),
