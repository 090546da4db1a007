include: "workflow/Snakefile"


rule all:
    default_target: True
    input:
        rules.wer.output,
        rules.report.output,
        rules.clips.output,
        lambda wildcards: files_of(Export)(wildcards)[:1],  # the first experiment's
