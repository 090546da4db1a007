from werflow.steps.sequence import (
    AlignLattices,
    ChainTree,
    CtcHmm,
    CtcLabels,
    Denominator,
    LinearLattices,
    ListLeftOut,
    Numerators,
    RealignLattices,
    SequenceGraph,
)


rule align_lattices:
    """The last GMM's likely paths through each transcript of a chunk."""
    input:
        made_by(AlignLattices, transcripts=TEXT, features=GMM_FEATURES, gmm=GMM),
    output:
        lattices="results/work/sequence/lattices/{set}/{chunk}-{key}.lat",
        parts="results/work/sequence/lattices/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/align_lattices/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule realign_lattices:
    """A network's likely paths through each transcript of a chunk."""
    input:
        made_by(RealignLattices, transcripts=TEXT, scores="forward_labelled", hmm="chain_tree"),
    output:
        lattices="results/work/sequence/realigned/{set}/{chunk}-{key}.lat",
    log:
        "results/work/logs/realign_lattices/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule linear_lattices:
    """A Kaldi experiment's alignments, as lattices of one path."""
    input:
        made_by(LinearLattices, alignments="import_alignments"),
    output:
        lattices="results/work/sequence/given/{set}/{chunk}-{key}.lat",
    log:
        "results/work/logs/linear_lattices/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, per_second=5000),
    shell:
        STEP


rule chain_tree:
    """A left-biphone tree for the chain topology, and its transition model."""
    input:
        made_by(ChainTree, chunks=f"{GMM_FEATURES}|align_lattices", gmm=GMM),
    output:
        model="results/work/sequence/chain-{key}/final.mdl",
        tree="results/work/sequence/chain-{key}/tree",
    log:
        "results/work/logs/chain_tree/{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=2000),
    shell:
        STEP


rule denominator:
    """LF-MMI's graph of all phone sequences, from an n-gram of the training lattices."""
    input:
        made_by(
            Denominator,
            lattices=f"align_lattices|linear_lattices|label_chunk|{GMM}|chain_tree",
            hmm="chain_tree",
        ),
    output:
        graph="results/work/sequence/{key}/denominator.safetensors",
        phone_lm="results/work/sequence/{key}/phone_lm.fst",
    log:
        "results/work/logs/denominator/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, per_second=5000),
    shell:
        STEP


rule numerators:
    """LF-MMI's graph of each utterance of a chunk."""
    input:
        made_by(
            Numerators,
            lattices=f"align_lattices|realign_lattices|linear_lattices|label_chunk|{GMM}|chain_tree",
            parts="align_lattices",
            timing="features|training_features|adapt|adapt_to_text|encode_chunk|repeat_frames",
            hmm="chain_tree",
            phone_lm="denominator",
        ),
    output:
        targets=temp("results/work/sequence/numerators/{set}/{chunk}-{key}.safetensors"),
    log:
        "results/work/logs/numerators/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=2000, per_second=2000),
    shell:
        STEP


rule list_left_out:
    """The training speech whose transcripts do not fit, for the user to correct."""
    input:
        made_by(ListLeftOut, sets=f"features|align_lattices|{TEXT}"),
    output:
        table="results/{system}/left_out.csv",
    log:
        "results/work/logs/list_left_out/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule ctc_hmm:
    """CTC's labels and blank as a Kaldi tree and transition model."""
    input:
        made_by(CtcHmm),
    output:
        model="results/work/sequence/ctc-{key}/final.mdl",
        tree="results/work/sequence/ctc-{key}/tree",
    log:
        "results/work/logs/ctc_hmm/{key}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule ctc_labels:
    """The phones or letters of each utterance of a chunk."""
    input:
        made_by(CtcLabels, transcripts=TEXT),
    output:
        targets="results/work/sequence/labels/{set}/{chunk}-{key}.safetensors",
    log:
        "results/work/logs/ctc_labels/{set}/{chunk}-{key}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule sequence_graph:
    """HCLG for the chain or CTC HMM."""
    input:
        made_by(SequenceGraph, grammar="grammar", gmm="chain_tree|ctc_hmm"),
    output:
        graph="results/work/sequence/{key}/HCLG.fst",
    log:
        "results/work/logs/sequence_graph/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=8000, minutes=110),
    shell:
        STEP
