from werflow.steps.cutting import CutRecordings, TrainRough


rule train_rough:
    """A monophone GMM that is good enough to find the text in long recordings."""
    input:
        made_by(TrainRough, chunks="features|pronounce"),
    output:
        model="results/work/cutting/rough-{key}/final.mdl",
        tree="results/work/cutting/rough-{key}/tree",
    log:
        "results/work/logs/train_rough/{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule cut_recordings:
    """The segments of a chunk's long recordings, each with its share of the transcript."""
    input:
        made_by(CutRecordings, gmm="train_rough", transcripts="pronounce"),
    output:
        segments="results/work/cutting/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/cut_recordings/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP
