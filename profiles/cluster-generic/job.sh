#!/bin/sh
# properties = {properties}

# Leaves the mark that status.sh looks for. Snakemake fills this file in, so braces are doubled.
id=${{SLURM_JOB_ID:-${{LSB_JOBID:-${{PBS_JOBID:-$JOB_ID}}}}}}
trap 'exit 1' HUP INT TERM USR1 USR2 XCPU
trap '[ $? -eq 0 ] && mkdir -p .snakemake/done && touch ".snakemake/done/${{id%%[!0-9]*}}"' EXIT
{exec_job}
