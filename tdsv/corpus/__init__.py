"""Corpora on disk: data directories, protocols and archives, and stage 0, which writes them."""
