scheduler: greedy # the default solver takes longer than most of our jobs
ignore-incomplete: true # outputs appear whole, and count only once their record is written
nolock: true # werflow holds a lock that a killed run cannot leave behind
rerun-triggers: mtime # staleness is werflow's to judge, and its inputs' times are ignored too
max-jobs-per-timespan: 1000/1s
quiet: host
