wildcard_constraints:
    owner="[^/]+",
    set="[^/]+",
    stream="[^/]+",
    stage="[^/]+",
    label="[^/]+",
    output="[^/]+",
    epoch=r"\d+",
    chunk=r"\d+",


rule step:
    """What the other rules share. A job finds its instructions beside its log."""
    log:
        flow.log("wer") + ".unused",
    conda:
        "../../envs/werflow.yaml"
    container:
        flow.image
    threads: flow.need("threads")
    resources:
        mem_mb=flow.need("mem_mb"),
        runtime=flow.need("runtime"),
        gpu=flow.need("gpu"),
    params:
        client=flow.client,
    shell:
        "exec {params.client:q} {log:q} {threads}"
