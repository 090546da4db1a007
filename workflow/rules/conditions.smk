from werflow.steps.conditions import Conditions, ConditionsChunk


rule conditions_chunk:
    """An export's transcripts of a dev chunk under each condition."""
    input:
        made_by(ConditionsChunk, manifest="export"),
    output:
        text="results/work/conditions/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/conditions_chunk/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=8000, per_second=5),
    shell:
        STEP


rule conditions:
    """An experiment's errors on dev under noise, echo and a telephone line."""
    input:
        made_by(Conditions, chunks="conditions_chunk"),
    output:
        table="results/{system}/conditions.csv",
    log:
        "results/work/logs/conditions/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
