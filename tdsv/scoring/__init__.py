"""From raw scores to log-likelihood ratios: normalisation, cohorts, calibration and fusion."""

from tdsv.scoring import condition_logistic, shared_conditions
from tdsv.scoring.calibration import Calibration

__all__ = ["Calibration", "condition_logistic", "shared_conditions"]
