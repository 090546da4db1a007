# The network's scores for a chunk, divided by the priors.
use rule step as forward_chunk with:
    input:
        flow.inputs("forward_chunk"),
    output:
        **flow.outputs("forward_chunk"),
    log:
        flow.log("forward_chunk"),


# Lattices from those scores.
use rule step as decode_chunk with:
    input:
        flow.inputs("decode_chunk"),
    output:
        **flow.outputs("decode_chunk"),
    log:
        flow.log("decode_chunk"),


# Lattices from the GMM.
use rule step as gmm_decode_chunk with:
    input:
        flow.inputs("gmm_decode_chunk"),
    output:
        **flow.outputs("gmm_decode_chunk"),
    log:
        flow.log("gmm_decode_chunk"),


# LM weight and insertion penalty, chosen on dev.
use rule step as tune_weights with:
    input:
        flow.inputs("tune_weights"),
    output:
        **flow.outputs("tune_weights"),
    log:
        flow.log("tune_weights"),
