from werflow.steps.baseline import RecogniseChunk, ScoreBaseline
from werflow.steps.pretrained import CutEncoder, EncodeChunk, EncoderTop, RepeatFrames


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
        made_by(EncodeChunk, encoder="cut_encoder", segments=SEGMENTS),
    output:
        states="results/work/encoder/{set}/{chunk}-{key}.ark",
        frames="results/work/encoder/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/encode_chunk/{set}/{chunk}-{key}.log",
    priority: -2  # after alignment, which may find that the transcripts need correcting
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=8000, per_second=40, per_second_on_gpu=2000),
    shell:
        STEP


rule repeat_frames:
    """The encoder's output repeated to a frame every 10 ms, as frame labels have."""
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


rule encoder_top:
    """The encoder's top layers, as the start of a network that fine-tunes them."""
    input:
        made_by(EncoderTop, encoder="cut_encoder", statistics="statistics"),
    output:
        weights="results/work/encoder/top-{key}.safetensors",
    log:
        "results/work/logs/encoder_top/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=8000, minutes=10),
    shell:
        STEP


rule recognise_chunk:
    """A published recogniser's own transcripts of a chunk."""
    input:
        made_by(RecogniseChunk),
    output:
        text="results/work/baseline/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/recognise_chunk/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=12000, per_second=10, per_second_on_gpu=200),
    shell:
        STEP


rule score_baseline:
    """A published recogniser's errors on a set."""
    input:
        made_by(ScoreBaseline, chunks="recognise_chunk"),
    output:
        hypotheses="results/{system}/baseline/{set}/hyp.txt",
        alignment="results/{system}/baseline/{set}/alignment.txt",
        score="results/{system}/baseline/{set}/score.json",
    log:
        "results/work/logs/score_baseline/{system}/{set}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
