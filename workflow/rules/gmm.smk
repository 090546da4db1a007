from werflow.steps.gmm import (
    AccumulateGmm,
    Adapt,
    AdaptToText,
    Align,
    Project,
    TrainLda,
    TrainMono,
    TrainSat,
    TrainTri,
    UpdateGmm,
)

SAT = "train_sat|update_gmm"


rule train_mono:
    """The monophone GMM, from a flat start."""
    input:
        made_by(TrainMono, chunks=f"features|{TEXT}"),
    output:
        model="results/work/gmm/mono-{key}/final.mdl",
        tree="results/work/gmm/mono-{key}/tree",
    log:
        "results/work/logs/train_mono/{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=300),
    shell:
        STEP


rule train_tri:
    """The tied-triphone GMM."""
    input:
        made_by(TrainTri, chunks=f"features|{TEXT}", previous="train_mono"),
    output:
        model="results/work/gmm/tri-{key}/final.mdl",
        tree="results/work/gmm/tri-{key}/tree",
    log:
        "results/work/logs/train_tri/{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=300),
    shell:
        STEP


rule train_lda:
    """A triphone GMM of spliced frames under LDA and MLLT, and that transform."""
    input:
        made_by(TrainLda, chunks=f"features|{TEXT}", previous="train_tri"),
    output:
        model="results/work/lda/{key}/final.mdl",
        tree="results/work/lda/{key}/tree",
        transform="results/work/lda/{key}/final.mat",
    log:
        "results/work/logs/train_lda/{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=300),
    shell:
        STEP


rule project:
    """A chunk's features under LDA and MLLT."""
    input:
        made_by(Project, features="features|training_features", transform="train_lda"),
    output:
        features=temp("results/work/lda/{set}/{chunk}-{key}.ark"),
    log:
        "results/work/logs/project/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule train_sat:
    """The speaker-adaptive GMM, and its alignment model for features not yet adapted."""
    input:
        made_by(TrainSat, chunks=f"project|{TEXT}", previous="train_lda"),
    output:
        model="results/work/sat/{key}/final.mdl",
        tree="results/work/sat/{key}/tree",
        unadapted="results/work/sat/{key}/final.alimdl",
    log:
        "results/work/logs/train_sat/{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=300),
    shell:
        STEP


rule accumulate_gmm:
    """The statistics of some chunks of a corpus that is too large for one job."""
    input:
        made_by(AccumulateGmm, model=GMM, chunks=f"align|{GMM_FEATURES}"),
    output:
        statistics=temp("results/work/gmm/pass-{key}/gmm.acc"),
    log:
        "results/work/logs/accumulate_gmm/{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=1000),
    shell:
        STEP


rule update_gmm:
    """The last GMM, re-estimated from the accumulated statistics."""
    input:
        made_by(UpdateGmm, model=GMM, statistics="accumulate_gmm"),
    output:
        model="results/work/gmm/pass-{key}/final.mdl",
    log:
        "results/work/logs/update_gmm/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, minutes=20),
    shell:
        STEP


rule adapt_to_text:
    """A chunk's fMLLR features, from alignments to its transcripts."""
    input:
        made_by(
            AdaptToText,
            features="project",
            segments=SEGMENTS,
            gmm=SAT,
            unadapted=SAT,
            transcripts=TEXT,
        ),
    output:
        features=temp("results/work/sat/transcribed/{set}/{chunk}-{key}.ark"),
    log:
        "results/work/logs/adapt_to_text/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule adapt:
    """A chunk's fMLLR features, from two passes of recognition."""
    input:
        made_by(Adapt, features="project", segments=SEGMENTS, gmm=SAT, unadapted=SAT, graph="graph"),
    output:
        features="results/work/sat/two_pass/{set}/{chunk}-{key}.ark",
    log:
        "results/work/logs/adapt/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule align:
    """A chunk's frame labels, by the last GMM or by a network's scores."""
    input:
        made_by(Align, speech=f"{GMM_FEATURES}|forward_labelled", transcripts=TEXT, gmm=GMM),
    output:
        alignments="results/work/alignments/{set}/{chunk}-{key}.ark",
    log:
        "results/work/logs/align/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP
