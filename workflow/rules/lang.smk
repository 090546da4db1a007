from werflow.steps.lang import (
    CountPronunciations,
    EstimateLm,
    Grammar,
    Graph,
    InterpolateLm,
    RescoringLm,
)


rule estimate_lm:
    """An n-gram of the training text."""
    input:
        made_by(EstimateLm, units="learn_subwords"),
    output:
        lm="results/work/lm/{key}/lm.arpa",
    log:
        "results/work/logs/estimate_lm/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=20),
    shell:
        STEP


rule interpolate_lm:
    """An n-gram of the user's text and the training transcripts, whole and pruned."""
    input:
        made_by(InterpolateLm, units="learn_subwords"),
    output:
        full="results/work/lm/{key}/full.arpa.gz",
        pruned="results/work/lm/{key}/pruned.arpa.gz",
    log:
        "results/work/logs/interpolate_lm/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=8000, minutes=110),
    shell:
        STEP


rule count_pronunciations:
    """How often each pronunciation, and silence after it, occurs in the training alignments."""
    input:
        made_by(CountPronunciations, chunks=f"align|{TEXT}", model=GMM),
    output:
        counts="results/work/graph/{key}/counts.json",
    log:
        "results/work/logs/count_pronunciations/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=8000, minutes=110),
    shell:
        STEP


rule grammar:
    """Lexicon and language model composed. It goes first, so that their faults show early."""
    input:
        made_by(
            Grammar,
            lm="estimate_lm|interpolate_lm",
            vocabulary="pronounce|learn_subwords",
            counts="count_pronunciations",
        ),
    output:
        grammar="results/work/graph/{key}/LG.fst",
        words="results/work/graph/{key}/words.txt",
        lm="results/work/graph/{key}/G.fst",
        lexicon="results/work/graph/{key}/lexicon.int",
    log:
        "results/work/logs/grammar/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=8000, minutes=110),
    shell:
        STEP


rule graph:
    """HCLG, the decoding graph."""
    input:
        made_by(Graph, grammar="grammar", gmm=GMM),
    output:
        graph="results/work/graph/{key}/HCLG.fst",
    log:
        "results/work/logs/graph/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=8000, minutes=110),
    shell:
        STEP


rule rescoring_lm:
    """The graph's language model and the one that replaces it, as rescoring reads them."""
    input:
        made_by(RescoringLm, old="grammar", new="interpolate_lm", words="grammar"),
    output:
        old="results/work/rescoring/{key}/G.fst",
        new="results/work/rescoring/{key}/G.carpa",
    log:
        "results/work/logs/rescoring_lm/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=8000, minutes=110),
    shell:
        STEP
