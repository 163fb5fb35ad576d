"""Text-dependent speaker verification for telephone speech."""
