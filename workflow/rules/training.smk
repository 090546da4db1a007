from werflow.steps.training import (
    EstimatePriors,
    ForwardChunk,
    ForwardLabelled,
    InitModel,
    KeepCheckpoint,
    NoiseAndRooms,
    SelectModel,
    TrainChunk,
    Validate,
)


rule init_model:
    """The seeded or pretrained weights."""
    input:
        made_by(
            InitModel,
            statistics="statistics",
            pretrained="select_model|estimate_priors|encoder_top",
            denominator="denominator",
        ),
    output:
        checkpoint="results/work/checkpoints/start-{key}.safetensors",
    log:
        "results/work/logs/init_model/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=3000, minutes=10),
    shell:
        STEP


rule noise_and_rooms:
    """The user's noises and room responses, as mel energies."""
    input:
        made_by(NoiseAndRooms),
    output:
        recordings="results/work/features/noise_and_rooms-{key}.safetensors",
    log:
        "results/work/logs/noise_and_rooms/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, minutes=30),
    shell:
        STEP


rule train_chunk:
    """One chunk of one epoch: a checkpoint in, a checkpoint out."""
    input:
        made_by(
            TrainChunk,
            checkpoint="init_model|train_chunk|keep_checkpoint",
            history="validate",
            statistics="statistics",
            tables="make_chunk",
            recordings="noise_and_rooms",
        ),
    output:
        checkpoint=temp("results/work/training/epoch{epoch}.chunk{chunk}-{key}.safetensors"),
    log:
        "results/work/logs/train_chunk/epoch{epoch}.chunk{chunk}-{key}.log",
    priority: -3  # after all preparation, so that faults show early and dev is there to validate on
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=3000, per_second=200, per_second_on_gpu=5000, spans_nodes=True),
    shell:
        STEP


rule keep_checkpoint:
    """A lasting name for a checkpoint, so that validating again need not train again."""
    input:
        made_by(KeepCheckpoint, checkpoint="train_chunk"),
    output:
        checkpoint="results/work/checkpoints/epoch{epoch}.chunk{chunk}-{key}.safetensors",
    log:
        "results/work/logs/keep_checkpoint/epoch{epoch}.chunk{chunk}-{key}.log",
    priority: 2
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule validate:
    """The dev loss and error, which set the next rate."""
    input:
        made_by(Validate, checkpoint="keep_checkpoint", history="validate", dev="make_chunk"),
    output:
        history="results/work/validation/epoch{epoch}.chunk{chunk}-{key}.json",
    log:
        "results/work/logs/validate/epoch{epoch}.chunk{chunk}-{key}.log",
    priority: 2
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=3000, per_second=200, per_second_on_gpu=5000),
    shell:
        STEP


rule select_model:
    """The checkpoint that did best on dev or came last, or the mean of a few."""
    input:
        made_by(SelectModel, checkpoints="keep_checkpoint", history="validate"),
    output:
        model="results/work/checkpoints/best-{key}.safetensors",
    log:
        "results/work/logs/select_model/{key}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule estimate_priors:
    """The model, with priors from its own posteriors."""
    input:
        made_by(EstimatePriors, model="select_model", tables="make_chunk"),
    output:
        model="results/work/checkpoints/priors-{key}.safetensors",
    log:
        "results/work/logs/estimate_priors/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=3000, minutes=60),
    shell:
        STEP


rule forward_chunk:
    """The network's scores for a chunk, divided by the priors."""
    input:
        made_by(ForwardChunk, model="select_model|estimate_priors", table="make_chunk"),
    output:
        scores="results/work/forward/{output}/{set}/{chunk}-{key}.scores",
    log:
        "results/work/logs/forward_chunk/{output}/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=3000, per_second=200, per_second_on_gpu=5000),
    shell:
        STEP


rule forward_labelled:
    """A trained network's scores, to realign with. They are large, so this yields to `align`."""
    input:
        made_by(ForwardLabelled, model="select_model|estimate_priors", table="make_chunk"),
    output:
        scores=temp("results/work/realignment/{set}/{chunk}-{key}.ark"),
    log:
        "results/work/logs/forward_labelled/{set}/{chunk}-{key}.log",
    priority: -1
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=3000, per_second=200, per_second_on_gpu=5000),
    shell:
        STEP
