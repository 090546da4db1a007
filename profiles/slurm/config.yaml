# docs/cluster.md shows how to add an account and partitions. profiles/default applies too.
executor: slurm
jobs: 50
retries: 2 # each with twice the memory and time
latency-wait: 60 # for a network file system to show another node's files
slurm-requeue: true # after pre-emption or a node's failure
slurm-init-seconds-before-status-checks: 10
