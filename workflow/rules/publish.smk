from werflow.steps.publish import (
    Alignments,
    Arpa,
    Export,
    Lang,
    Lattices,
    Perplexity,
    PublishModel,
    SaveOutput,
    Upload,
)


rule publish_model:
    """An experiment's model and its epochs."""
    input:
        made_by(PublishModel, model="select_model|estimate_priors", history="validate"),
    output:
        model="results/{system}/model.safetensors",
        epochs="results/{system}/epochs.csv",
        summary="results/{system}/res.res",
    log:
        "results/work/logs/publish_model/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule save_output:
    """A network's output for a whole set, as ark and scp."""
    input:
        made_by(SaveOutput, scores="forward_chunk"),
    output:
        ark="results/{system}/forward/{set}/{output}.ark",
        scp="results/{system}/forward/{set}/{output}.scp",
    log:
        "results/work/logs/save_output/{system}/{set}/{output}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, per_second=5000),
    shell:
        STEP


rule lattices:
    """A set's lattices, after any rescoring, in one archive."""
    input:
        made_by(Lattices, chunks="decode_chunk|gmm_decode_chunk|rescore_chunk|interpolate_chunk"),
    output:
        lattices="results/{system}/lattices/{set}.lat.gz",
    log:
        "results/work/logs/lattices/{system}/{set}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, per_second=5000),
    shell:
        STEP


rule lang:
    """The symbols, lexicon and model with which Kaldi's tools read an experiment's lattices."""
    input:
        made_by(
            Lang,
            words="grammar",
            vocabulary="pronounce|learn_subwords",
            gmm=f"{GMM}|chain_tree|ctc_hmm",
        ),
    output:
        folder=directory("results/{system}/lang"),
        words="results/{system}/lang/words.txt",
        phones="results/{system}/lang/phones.txt",
        lexicon="results/{system}/lang/lexicon.txt",
        model="results/{system}/lang/final.mdl",
        tree="results/{system}/lang/tree",
    log:
        "results/work/logs/lang/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule arpa:
    """The largest LM that was estimated from the user's text."""
    input:
        made_by(Arpa, lm="interpolate_lm"),
    output:
        lm="results/{system}/lm.arpa.gz",
    log:
        "results/work/logs/arpa/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule perplexity:
    """The perplexity and OOV rate of each dev and test set, under the LMs made from text."""
    input:
        made_by(Perplexity, lms="interpolate_lm", units="learn_subwords"),
    output:
        table="results/{system}/perplexity.txt",
    log:
        "results/work/logs/perplexity/{system}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, minutes=60),
    shell:
        STEP


rule alignments:
    """A set's word and phone times: a TextGrid for each recording, and CTM files."""
    input:
        made_by(Alignments, chunks=f"align|{GMM_FEATURES}|{TEXT}", model=GMM),
    output:
        folder=directory("results/{system}/alignments/{set}"),
        words="results/{system}/alignments/{set}/words.ctm",
        phones="results/{system}/alignments/{set}/phones.ctm",
        quality="results/{system}/alignments/{set}/quality.csv",
    log:
        "results/work/logs/alignments/{system}/{set}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=1000),
    shell:
        STEP


rule export:
    """An experiment as one folder, for `werflow transcribe` and `werflow align`."""
    input:
        made_by(
            Export,
            files=f"select_model|estimate_priors|{GMM}|grammar|graph|rescoring_lm"
            "|chain_tree|ctc_hmm|sequence_graph|cut_encoder|pack_lm|train_g2p",
            weights="tune_weights",
            calibration="calibrate",
            dev="make_chunk",
            tree=f"{GMM}|chain_tree|ctc_hmm",
        ),
    output:
        folder=directory("results/{system}/export"),
        manifest="results/{system}/export/settings.json",
    log:
        "results/work/logs/export/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule upload:
    """The results, sent to the bucket that the config's `upload` names."""
    input:
        made_by(
            Upload,
            files="publish_model|save_output|perplexity|list_changes|list_pronunciations|list_left_out|list_labels|conditions|curve|score|score_baseline|score_runtime|wer|charts|clips|report",
        ),
    output:
        manifest="results/upload.json",
    log:
        "results/work/logs/upload.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule exports:
    """Export every experiment."""
    input:
        files_of(Export),
