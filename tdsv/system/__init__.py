"""The one pipeline from samples to evidence, and its training."""
