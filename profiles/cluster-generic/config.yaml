# Add --cluster-generic-submit-cmd: docs/cluster.md has one for each scheduler.
# profiles/default applies too.
executor: cluster-generic
jobs: 50
retries: 2 # each with twice the memory and time
latency-wait: 60 # for a network file system to show another node's files
jobscript: job.sh
cluster-generic-status-cmd: status.sh
cluster-generic-cancel-cmd: cancel.sh
