import sys

from werflow.remote.downloads import DOWNLOADS, ordered


rule all:
    input:
        [str(download.record) for download in ordered().values()],


# A file, an archive or a git repository.
rule download:
    output:
        DOWNLOADS + "/{name}/record.json",
    log:
        DOWNLOADS + "/{name}/error.log",
    params:
        python=sys.executable,
    shell:
        "exec {params.python:q} -P -m werflow.remote.bring {wildcards.name:q} 2>{log:q}"
