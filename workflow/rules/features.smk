# MFCC, filterbank or raw frames of a chunk, normalised, with deltas.
use rule step as features with:
    input:
        flow.inputs("features"),
    output:
        **flow.outputs("features"),
    log:
        flow.log("features"),


# A Kaldi experiment's alignments, sorted by chunk.
use rule step as import_alignments with:
    input:
        flow.inputs("import_alignments"),
    output:
        **flow.outputs("import_alignments"),
    log:
        flow.log("import_alignments"),


# A chunk's features and labels as one table.
use rule step as make_chunk with:
    input:
        flow.inputs("make_chunk"),
    output:
        **flow.outputs("make_chunk"),
    log:
        flow.log("make_chunk"),


# Input normalisation and label counts over the training sets.
use rule step as statistics with:
    input:
        flow.inputs("statistics"),
    output:
        **flow.outputs("statistics"),
    log:
        flow.log("statistics"),
