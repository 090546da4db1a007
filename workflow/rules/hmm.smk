# One GMM stage.
use rule step as train_gmm with:
    input:
        flow.inputs("train_gmm"),
    output:
        **flow.outputs("train_gmm"),
    log:
        flow.log("train_gmm"),


# A chunk's frame labels.
use rule step as align with:
    input:
        flow.inputs("align"),
    output:
        **flow.outputs("align"),
    log:
        flow.log("align"),


# An n-gram of the training text.
use rule step as estimate_lm with:
    input:
        flow.inputs("estimate_lm"),
    output:
        **flow.outputs("estimate_lm"),
    log:
        flow.log("estimate_lm"),
    priority: 3


# Lexicon and language model composed. It goes first, so that their faults show early.
use rule step as grammar with:
    input:
        flow.inputs("grammar"),
    output:
        **flow.outputs("grammar"),
    log:
        flow.log("grammar"),
    priority: 3


# The decoding graph.
use rule step as graph with:
    input:
        flow.inputs("graph"),
    output:
        **flow.outputs("graph"),
    log:
        flow.log("graph"),
    priority: 3
