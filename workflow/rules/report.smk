from werflow.steps.report import Charts, Clips, Report

chart = lambda path: report(path, category="Charts", labels={"chart": Path(path).stem})


rule charts:
    """The run's pictures. `snakemake --report` shows them too."""
    input:
        made_by(
            Charts,
            summary="wer",
            scores="score|score_baseline|score_runtime",
            epochs="publish_model",
            models="publish_model",
        ),
    output:
        learning=chart("results/charts/learning.png"),
        wer=chart("results/charts/wer.png"),
        speakers=chart("results/charts/speakers.png"),
        lm_weight=chart("results/charts/lm_weight.png"),
        resources=chart("results/charts/resources.png"),
        timeline=chart("results/charts/timeline.png"),
        model=chart("results/charts/model.png"),
    log:
        "results/work/logs/charts.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule clips:
    """The utterances that the page plays. They stay in this folder when the page is shared."""
    input:
        made_by(Clips, alignments="score|score_baseline|score_runtime", qualities="alignments"),
    output:
        folder=directory("results/report.clips"),
        index="results/report.clips/index.json",
    log:
        "results/work/logs/clips.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP


rule report:
    """Scores, charts, errors and provenance on one page."""
    input:
        made_by(
            Report,
            summary="wer",
            scores="score|score_baseline|score_runtime",
            epochs="publish_model",
            models="publish_model",
            charts="charts",
            alignments="score|score_baseline|score_runtime",
            qualities="alignments",
            clip_index="clips",
            conditions="conditions",
            curves="curve",
        ),
    output:
        page="results/report.html",
    log:
        "results/work/logs/report.log",
    localrule: True
    conda:
        ENVIRONMENT
    shell:
        STEP
