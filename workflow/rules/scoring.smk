from werflow.steps.calibration import Calibrate
from werflow.steps.scoring import Curve, Score, TuneWeights, Wer

DECODED = "decode_chunk|gmm_decode_chunk|rescore_chunk|interpolate_chunk|segment_chunk|grammar"
WORD_READER = f"tune_weights|grammar|chain_tree|ctc_hmm|{GMM}"


rule tune_weights:
    """The LM weight and insertion penalty, chosen on dev."""
    input:
        made_by(TuneWeights, dev=DECODED),
    output:
        weights="results/work/weights/{output}-{key}.json",
    log:
        "results/work/logs/tune_weights/{output}-{key}.log",
    conda:
        ENVIRONMENT
    threads: usable_threads
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule calibrate:
    """The weights that turn a word's posterior into its chance of being right, fitted on dev."""
    input:
        made_by(Calibrate, dev=DECODED, reader=WORD_READER),
    output:
        calibration="results/work/calibration/{output}-{key}.json",
        mean="results/work/calibration/{output}-{key}.mean.json",
    log:
        "results/work/logs/calibrate/{output}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule score:
    """A set's hypotheses and errors."""
    input:
        made_by(Score, decoded=DECODED, weights="tune_weights"),
    output:
        hypotheses="results/{system}/decode/{set}/hyp.txt",
        alignment="results/{system}/decode/{set}/alignment.txt",
        score="results/{system}/decode/{set}/score.json",
    log:
        "results/work/logs/score/{system}/{set}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule curve:
    """An experiment's errors against the minutes of transcribed speech that it trains on."""
    input:
        made_by(Curve, points="score"),
    output:
        table="results/{system}/curve.csv",
    log:
        "results/work/logs/curve/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule wer:
    """Every score, in one table."""
    input:
        made_by(
            Wer,
            models="publish_model",
            scores="score|score_baseline|score_runtime",
            saved="save_output|perplexity|list_changes|list_pronunciations|list_left_out"
            "|list_labels|conditions|curve",
        ),
    output:
        text="results/wer.txt",
        json="results/wer.json",
        ranking="results/ranking.csv",
    log:
        "results/work/logs/wer.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
