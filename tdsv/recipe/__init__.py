"""The recipe's stages: what each makes, from what, and the jobs that make it."""
