"""Quantile regression: the line that a given share of some values lie under."""

import numpy as np

_SMOOTHING = 0.15  # of the values' standard deviation
_RIDGE = 5e-4


def fit_quantile(design: np.ndarray, values: np.ndarray, weights: np.ndarray, share: float) -> np.ndarray:
    """A slope of 0 or more for each column of `design`, then an offset, that minimise the smoothed pinball loss."""
    from scipy.optimize import minimize  # slow to import, and only calibrating needs it

    scales, unit = np.append(design.std(axis=0) + 1e-9, 1), values.std()
    columns, weights = np.column_stack([design, np.ones(len(design))]) / scales, weights / weights.sum()
    penalised = np.append(np.full(design.shape[1], _RIDGE), 0)

    def loss(coefficients: np.ndarray) -> tuple[float, np.ndarray]:
        excess = values / unit - columns @ coefficients
        value = weights @ (share * excess + _SMOOTHING * np.logaddexp(0, -excess / _SMOOTHING))
        slope = share - 0.5 + 0.5 * np.tanh(excess / (2 * _SMOOTHING))
        gradient = 2 * penalised * coefficients - columns.T @ (weights * slope)
        return (value + penalised @ coefficients**2) / (1 - share), gradient / (1 - share)

    start = np.append(np.zeros(design.shape[1]), np.quantile(values, share) / unit)
    bounds = [(0, None)] * design.shape[1] + [(None, None)]
    return minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds).x * unit / scales
