# The LDA+MLLT stage.
use rule step as train_lda with:
    input:
        flow.inputs("train_lda"),
    output:
        **flow.outputs("train_lda"),
    log:
        flow.log("train_lda"),


# The speaker-adaptive stage.
use rule step as train_sat with:
    input:
        flow.inputs("train_sat"),
    output:
        **flow.outputs("train_sat"),
    log:
        flow.log("train_sat"),


# A chunk's features under LDA and MLLT.
use rule step as project with:
    input:
        flow.inputs("project"),
    output:
        **flow.outputs("project"),
    log:
        flow.log("project"),


# A chunk's fMLLR features.
use rule step as adapt with:
    input:
        flow.inputs("adapt"),
    output:
        **flow.outputs("adapt"),
    log:
        flow.log("adapt"),


# How often each pronunciation, and silence after it, was heard in training.
use rule step as count_pronunciations with:
    input:
        flow.inputs("count_pronunciations"),
    output:
        **flow.outputs("count_pronunciations"),
    log:
        flow.log("count_pronunciations"),


# The model, with priors from its own posteriors.
use rule step as estimate_priors with:
    input:
        flow.inputs("estimate_priors"),
    output:
        **flow.outputs("estimate_priors"),
    log:
        flow.log("estimate_priors"),


# A trained network's scores, to realign with. They are large, so this yields to `align`.
use rule step as forward_labelled with:
    input:
        flow.inputs("forward_labelled"),
    output:
        **flow.outputs("forward_labelled"),
    log:
        flow.log("forward_labelled"),
    priority: -1


# The two language models of rescoring.
use rule step as rescoring_lm with:
    input:
        flow.inputs("rescoring_lm"),
    output:
        **flow.outputs("rescoring_lm"),
    log:
        flow.log("rescoring_lm"),
    priority: 3


# A chunk's lattices under the larger language model.
use rule step as rescore_chunk with:
    input:
        flow.inputs("rescore_chunk"),
    output:
        **flow.outputs("rescore_chunk"),
    log:
        flow.log("rescore_chunk"),
