"""The container that models and voiceprints are stored in, its versions and their upgrades."""
