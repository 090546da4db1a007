from werflow.steps.words import LearnSubwords, ListChanges, ListPronunciations, Pronounce, TrainG2p


rule train_g2p:
    """A G2P model, learnt from the lexicon."""
    input:
        made_by(TrainG2p),
    output:
        model="results/work/g2p/{key}/g2p.npz",
    log:
        "results/work/logs/train_g2p/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, minutes=30),
    shell:
        STEP


rule pronounce:
    """Pronunciations for the words of a set, or of the LM, that the lexicon lacks."""
    input:
        made_by(Pronounce, model="train_g2p"),
    output:
        lexicon="results/work/g2p/{key}/lexicon.json",
    log:
        "results/work/logs/pronounce/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=30),
    shell:
        STEP


rule learn_subwords:
    """The units of an open vocabulary, spelled by their letters."""
    input:
        made_by(LearnSubwords),
    output:
        model="results/work/subwords/{key}/sentencepiece.model",
        lexicon="results/work/subwords/{key}/lexicon.json",
    log:
        "results/work/logs/learn_subwords/{key}.log",
    priority: 3
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, minutes=30),
    shell:
        STEP


rule list_pronunciations:
    """What G2P added to the lexicon, for review."""
    input:
        made_by(ListPronunciations, guessed="pronounce"),
    output:
        table="results/{system}/pronunciations.txt",
    log:
        "results/work/logs/list_pronunciations/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule list_changes:
    """What normalising did to the transcripts and the LM's text, for review."""
    input:
        made_by(ListChanges),
    output:
        table="results/{system}/normalised.csv",
    log:
        "results/work/logs/list_changes/{system}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, minutes=30),
    shell:
        STEP
