# To name an account or a partition, copy this folder and add, for instance:
#   default-resources: {slurm_account: my-project, slurm_partition: normal}
executor: slurm
jobs: 100
retries: 2  # each with half as much memory again, and twice the time
slurm-requeue: true
latency-wait: 60
keep-going: true
scheduler: greedy
