from werflow.steps.teaching import FingerprintHeldOut, LabelChunk, ListLabels


rule fingerprint_held_out:
    """The audio fingerprints of dev and test, which a student must not learn from."""
    input:
        made_by(FingerprintHeldOut, chunks="segment_chunk"),
    output:
        codes="results/work/labels/held_out-{key}.bin",
    log:
        "results/work/logs/fingerprint_held_out/{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=1000, per_second=5000),
    shell:
        STEP


rule label_chunk:
    """The segments of an untranscribed chunk that the teacher is sure enough of, as lattices."""
    input:
        made_by(
            LabelChunk,
            lattices=DECODED,
            segments="segment_chunk",
            held_out="fingerprint_held_out",
            reader=WORD_READER,
            calibration="calibrate",
            dev_confidence="calibrate",
        ),
    output:
        lattices="results/work/labels/{set}/{chunk}-{key}.lat",
        labels="results/work/labels/{set}/{chunk}-{key}.json",
    log:
        "results/work/logs/label_chunk/{set}/{chunk}-{key}.log",
    conda:
        ENVIRONMENT
    resources:
        **needs(mem_mb=4000, per_second=100),
    shell:
        STEP


rule list_labels:
    """What the teacher made of the untranscribed audio, and what was left out."""
    input:
        made_by(ListLabels, sets="label_chunk"),
    output:
        table="results/{system}/model_labelled.csv",
    log:
        "results/work/logs/list_labels/{system}.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
