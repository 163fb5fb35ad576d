"""Verifiers, score normalisation, calibration, and the `System` that joins them."""
