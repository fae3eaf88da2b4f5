# To name an account or a partition, copy this folder and add, for instance:
#   default-resources: {slurm_account: my-project, slurm_partition: normal}
executor: slurm
jobs: 100
retries: 2  # each with half as much memory again, and twice the time
slurm-requeue: true
latency-wait: 60
keep-going: true
scheduler: greedy
# Give a rule `gpu` or `gres`, never both, and no `tasks`. Its `slurm_partition` goes here too.
set-resources:
  detector: {gpu: 1}
  snr: {gpu: 1}
  inject: {gpu: 1}
  catalog: {gpu: 1}
  fit: {gpu: 1}
  trials: {gpu: 1}
# GWFAST and the samplers of fisher_at_truth use no GPU: for paper-recipe, remove snr and catalog.
