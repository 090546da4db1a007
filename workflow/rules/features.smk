from werflow.steps.features import (
    Features,
    ImportAlignments,
    MakeChunk,
    Statistics,
    TrainingFeatures,
)


rule features:
    """MFCC, filterbank or raw frames of a chunk, normalised, with deltas."""
    input:
        made_by(Features, segments=SEGMENTS),
    output:
        features="results/work/features/{stream}/{set}/{chunk}-{key}.ark",
    log:
        "results/work/logs/features/{stream}/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, per_second=5000),
    shell:
        STEP


rule training_features:
    """Features that only a training chunk's table takes in, and that are then deleted."""
    input:
        made_by(TrainingFeatures, segments=SEGMENTS),
    output:
        features=temp("results/work/features/{stream}/{set}/copied/{chunk}-{key}.ark"),
    log:
        "results/work/logs/training_features/{stream}/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, per_second=5000),
    shell:
        STEP


rule import_alignments:
    """A Kaldi experiment's alignments, sorted by chunk."""
    input:
        made_by(ImportAlignments),
    output:
        alignments="results/work/alignments/{set}/{label}-{key}.zip",
    log:
        "results/work/logs/import_alignments/{set}/{label}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=60),
    shell:
        STEP


rule make_chunk:
    """A chunk's features and labels as one table."""
    input:
        made_by(
            MakeChunk,
            features="features|training_features|adapt|adapt_to_text|encode_chunk|repeat_frames",
            labels=f"align|import_alignments|{GMM}",
            targets="numerators|ctc_labels",
        ),
    output:
        frames="results/work/chunks/{set}/{chunk}-{key}.bin",
        index="results/work/chunks/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/make_chunk/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, per_second=5000),
    shell:
        STEP


rule statistics:
    """Input normalisation and label counts over the training sets."""
    input:
        made_by(Statistics, indexes="make_chunk"),
    output:
        statistics="results/work/chunks/statistics-{key}.safetensors",
    log:
        "results/work/logs/statistics/{key}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
