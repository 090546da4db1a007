from werflow.steps.neural_lm import InterpolateChunk, NbestChunk, PackLm, TuneShare


rule nbest_chunk:
    """Each lattice's N-best list, with its costs under the neural LM."""
    input:
        made_by(
            NbestChunk,
            lattices="decode_chunk|rescore_chunk",
            words="grammar",
            weights="tune_weights",
        ),
    output:
        lists="results/work/nbest/{output}/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/nbest_chunk/{output}/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=12000, per_second=20, per_second_on_gpu=1000),
    shell:
        STEP


rule tune_share:
    """The neural LM's share of the LM's cost, chosen on dev."""
    input:
        made_by(TuneShare, dev="nbest_chunk|segment_chunk|grammar"),
    output:
        share="results/work/nbest/{output}-{key}.json",
    log:
        "results/work/logs/tune_share/{output}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, minutes=20),
    shell:
        STEP


rule interpolate_chunk:
    """Lattices of the N-best paths, under the n-gram and the neural LM together."""
    input:
        made_by(
            InterpolateChunk,
            lattices="decode_chunk|rescore_chunk",
            lists="nbest_chunk",
            share="tune_share",
        ),
    output:
        lattices="results/work/nbest/{output}/{set}/{chunk}-{key}.lat.gz",
    log:
        "results/work/logs/interpolate_chunk/{output}/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, minutes=20),
    shell:
        STEP


rule pack_lm:
    """The neural LM and its tuned settings as one file, for the export."""
    input:
        made_by(PackLm, weights="tune_weights", share="tune_share"),
    output:
        archive="results/work/nbest/lm-{key}.zip",
    log:
        "results/work/logs/pack_lm/{key}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
