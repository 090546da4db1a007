#!/bin/sh
# cancel.sh ID...   Each ID is the first line that the submit command printed.
ids=$(printf '%s\n' "$@" | sed 's/^[^0-9]*\([0-9]*\).*/\1/')
for command in scancel bkill qdel; do
    if command -v $command >/dev/null; then
        exec $command $ids
    fi
done
exit 1
