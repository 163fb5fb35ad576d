# For --cmd slurm. Each round of a stage is one job array of at most --nj tasks, one core each.
slurm:
  partition: null     # the cluster's default
  memory: 2G
  minutes: 240
  poll_seconds: 2
  patience_seconds: 30  # for a finished task's results to show on a shared disk
  sbatch_options: {}  # any others, such as {account: speech}
