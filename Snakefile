include: "workflow/Snakefile"


rule all:
    default_target: True
    input:
        rules.wer.output,
        rules.report.output,
