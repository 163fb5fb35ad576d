"""Hidden Markov models: Gaussian mixtures, graphs, decoding and training."""
