from werflow.steps.runtime import RuntimeChunk, ScoreRuntime


rule runtime_chunk:
    """A chunk's transcripts by werflow-runtime, from the export."""
    input:
        made_by(RuntimeChunk, manifest="export"),
    output:
        text="results/work/runtime/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/runtime_chunk/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, per_second=20),
    shell:
        STEP


rule score_runtime:
    """The runtime's errors on a set."""
    input:
        made_by(ScoreRuntime, chunks="runtime_chunk", weights="tune_weights"),
    output:
        hypotheses="results/{system}/runtime/{set}/hyp.txt",
        alignment="results/{system}/runtime/{set}/alignment.txt",
        score="results/{system}/runtime/{set}/score.json",
    log:
        "results/work/logs/score_runtime/{system}/{set}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
