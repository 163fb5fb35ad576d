"""From raw scores to log-likelihood ratios: normalisation, cohorts, calibration and fusion."""
