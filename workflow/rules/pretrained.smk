from werflow.steps.pretrained import CutEncoder, EncodeChunk, RepeatFrames


rule cut_encoder:
    """A pretrained encoder as one file, without the layers above the last one used."""
    input:
        made_by(CutEncoder),
    output:
        encoder="results/work/encoder/{key}.safetensors",
    log:
        "results/work/logs/cut_encoder/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=12000, minutes=10),
    shell:
        STEP


rule encode_chunk:
    """The encoder's layers for a chunk, every 20 ms."""
    input:
        made_by(EncodeChunk, encoder="cut_encoder"),
    output:
        states="results/work/encoder/{set}/{chunk}-{key}.ark",
        frames="results/work/encoder/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/encode_chunk/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=8000, per_second=40, per_second_on_gpu=2000),
    shell:
        STEP


rule repeat_frames:
    """The same every 10 ms, as frame labels and other features are."""
    input:
        made_by(RepeatFrames, states="encode_chunk", frames="encode_chunk"),
    output:
        features=temp("results/work/encoder/{set}/repeated/{chunk}-{key}.ark"),
    log:
        "results/work/logs/repeat_frames/{set}/{chunk}-{key}.log",
    priority: -1
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=20),
    shell:
        STEP
