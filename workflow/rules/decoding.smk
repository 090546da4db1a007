from werflow.steps.decoding import DecodeChunk, GmmDecodeChunk, RescoreChunk
from werflow.steps.segments import SegmentChunk


rule segment_chunk:
    """The stretches of speech in a chunk's long utterances, found as `transcribe` finds them."""
    input:
        made_by(SegmentChunk),
    output:
        segments="results/work/segments/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/segment_chunk/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=2000, per_second=2000),
    shell:
        STEP


rule decode_chunk:
    """Lattices from a chunk's scores and the decoding graph."""
    input:
        made_by(
            DecodeChunk,
            scores="forward_chunk",
            model=f"{GMM}|chain_tree|ctc_hmm",
            graph="graph|sequence_graph",
            segments="segment_chunk",
        ),
    output:
        lattices="results/work/lattices/{output}/{set}/{chunk}-{key}.lat.gz",
    log:
        "results/work/logs/decode_chunk/{output}/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule gmm_decode_chunk:
    """Lattices from the GMM."""
    input:
        made_by(
            GmmDecodeChunk,
            features=GMM_FEATURES,
            model=GMM,
            graph="graph",
            segments="segment_chunk",
        ),
    output:
        lattices="results/work/gmm/lattices/{set}/{chunk}-{key}.lat.gz",
    log:
        "results/work/logs/gmm_decode_chunk/{set}/{chunk}-{key}.log",
    priority: -4  # it fills the cores that training leaves idle
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule rescore_chunk:
    """A chunk's lattices under the larger language model."""
    input:
        made_by(
            RescoreChunk,
            lattices="decode_chunk|gmm_decode_chunk",
            old="rescoring_lm",
            new="rescoring_lm",
        ),
    output:
        lattices="results/work/rescoring/{output}/{set}/{chunk}-{key}.lat.gz",
    log:
        "results/work/logs/rescore_chunk/{output}/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP
