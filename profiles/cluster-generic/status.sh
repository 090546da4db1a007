#!/bin/sh
# status.sh ID   Prints running, success or failed. A job that leaves the queue without the mark
# of job.sh has failed: so cancelled and killed jobs are noticed, with no need of accounting.
id=$(echo "$1" | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
mark=.snakemake/done/$id

queue() {
    if command -v squeue >/dev/null; then
        squeue --noheader --user "$(id -un)" --format %i
    elif command -v bjobs >/dev/null; then
        listed=$(bjobs 2>&1) && echo "$listed" || echo "$listed" | grep 'No unfinished job'
    else
        qstat -u "$(id -un)"
    fi
}

marked() {
    ls .snakemake/done >/dev/null 2>&1 # makes a network file system look again
    [ -e "$mark" ] && rm "$mark"
}

if marked; then
    echo success
elif ! jobs=$(queue) || echo "$jobs" | grep -Eq "^ *$id([^0-9]|\$)"; then
    echo running # or the scheduler does not answer just now
elif sleep 3 && marked; then
    echo success
else
    echo failed
fi
