"""Huang and Rao's maximum-likelihood channel and noise (Eq. 3–8), by generalised EM.

The unknowns are the correction: row 0 holds log c and row 1 holds n, in units of each filter's quiet level.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tdsv.compensation.base import Take
from tdsv.compensation.spectral import BlindDeconvolution, levels_db, speech_shares
from tdsv.features.filterbank import olano
from tdsv.hmm.phones import Decoder
from tdsv.kernel import inlined, kernel
from tdsv.methods import added, setting

_EXACT = 0.8  # the share of a frame's power up to which noise is subtracted exactly


class Problem(NamedTuple):
    """What one pass's gradient steps hold fixed."""

    relative: np.ndarray  # [frames, filters] the powers, in units of `level`
    level: np.ndarray  # [filters]
    expected: np.ndarray  # [frames, filters] the Gaussians' means, weighted by their posteriors
    precision: np.ndarray  # [filters]
    trust: np.ndarray  # [frames] the weight of each frame's term
    usual_noise: float
    prior: float


class MaximumLikelihood(BlindDeconvolution, name="ml"):
    """The channel starts from blind deconvolution, since a strong one misleads the first posteriors."""

    channel: bool = setting("channel", default=True)
    noise: bool = setting("noise", default=False)
    passes: int = setting("passes", default=4)
    steps: int = setting("steps", default=8)  # gradient steps a pass
    prior: float = setting("prior", default=4.0)  # the precision of a Gaussian prior on n
    # Where n starts, and that prior's mean. The noise's mean power is somewhat above the quiet level.
    usual_noise: float = setting("usual_noise", default=-2.0)
    # The quantile of a filter's powers that is its quiet level.
    quiet_share: float = setting("quiet_share", default=0.1)
    noise_margin_db: float = setting("noise_margin_db", default=7.0)  # over the quiet level; see `speech_shares`
    # Neighbouring frames repeat each other's evidence. Sure posteriors would hold the estimate where it started.
    acoustic_scale: float = setting("acoustic_scale", default=0.3)

    positive = ("passes", "steps", "prior", "acoustic_scale")
    upgrades = (added(quiet_share=0.1), added(usual_noise=0.0, noise_margin_db=-200.0, acoustic_scale=1.0))

    def apply(self, take: Take) -> Take:
        level = np.quantile(take.features, self.quiet_share, axis=0).astype(np.float64)
        *_, (_, correction) = self.improvements(take.features, level, take.alignment.decoder)
        channel = np.exp(correction[0])
        estimates = {"channel": channel} if self.channel else {}
        if self.noise:
            estimates["noise"] = channel * level * correction[1]
        return take.with_features(corrected(take.features / level, correction) * level, **estimates)

    def improvements(
        self, powers: np.ndarray, level: np.ndarray, decoder: Decoder
    ) -> Iterator[tuple[float, np.ndarray]]:
        """For each EM pass, the log-likelihood that it started from and the correction that it reached."""
        relative, precision = powers / level, 1 / decoder.models.mixtures.variances[0]
        trust = self.acoustic_scale * speech_shares(levels_db(relative), self.noise_margin_db)
        free = np.array([self.channel, self.noise], np.float64)
        correction = np.zeros((2, powers.shape[1]))
        if self.channel:
            correction[0] = self.log_channel(powers)
        correction[1] = usual_noise = self.usual_noise if self.noise else 0.0
        for _ in range(self.passes):
            observations = olano(corrected(relative, correction) * level)
            # With one shared variance, Eq. 6 depends on the posteriors only through each frame's expected mean.
            log_likelihood, expected = decoder.expected(observations, trust)
            problem = Problem(relative, level, expected, precision, trust, usual_noise, self.prior)
            misfit = 0.5 * trust @ np.square(observations - expected) @ precision
            log_likelihood -= cost(correction, problem)[0] - misfit
            correction = descend(correction, free, self.steps, problem)
            yield log_likelihood, correction


@inlined
def _with_noise(power: float, noise: float) -> float:
    """power + noise, bending away from zero where most of the power would be subtracted: that is the floor."""
    return power + noise if noise >= -_EXACT * power else ((1 - _EXACT) * power) ** 2 / _bend(power, noise)


@inlined
def _bend(power: float, noise: float) -> float:
    return (1 - 2 * _EXACT) * power - noise


@kernel
def corrected(relative: np.ndarray, correction: np.ndarray) -> np.ndarray:
    """c × p + n of Eq. 3."""
    out, channel = np.empty(relative.shape), np.exp(correction[0])
    for t in range(len(out)):
        for i in range(len(channel)):
            out[t, i] = channel[i] * _with_noise(relative[t, i], correction[1, i])
    return out


@kernel
def cost(correction: np.ndarray, problem: Problem) -> tuple[float, np.ndarray, np.ndarray]:
    """Minus Q of Eq. 6, its exact gradient (in place of Eq. 7 and 8), and a guess at its curvature.

    Q here includes the log Jacobian of the correction. Without it, adding noise until every frame is flat would win.
    """
    relative, level, expected, precision, trust, usual_noise, prior = problem
    size = len(level)
    gain = np.exp(correction[0]) * level
    total, gradient, curvature = 0.0, np.zeros((2, size)), np.zeros((2, size))
    observed = np.empty(size)
    for t in range(len(relative)):
        for i in range(size):
            observed[i] = np.sqrt(gain[i] * _with_noise(relative[t, i], correction[1, i]))
        scale, along, volume = 1 / observed.sum(), 0.0, 1.0
        for i in range(size):
            observed[i] = np.sqrt(observed[i] * scale)
            error = observed[i] - expected[t, i]
            total += 0.5 * trust[t] * precision[i] * error * error
            along += precision[i] * error * observed[i]
        for i in range(size):
            o, power, noise = observed[i], relative[t, i], correction[1, i]
            by_log_power = 0.25 * (precision[i] * (o - expected[t, i]) * o - along * o * o - (1 - size * o * o))
            exact = noise >= -_EXACT * power
            by_noise = 1 / (power + noise if exact else _bend(power, noise))
            stretch = power * by_noise if exact else 1 - noise * by_noise  # of the log power
            volume *= o * stretch
            gradient[0, i] += trust[t] * by_log_power
            gradient[1, i] += trust[t] * by_noise * (by_log_power + (1 if exact else 2 / stretch - 1))
            curvature[0, i] += trust[t] * precision[i] * o * o / 16
            curvature[1, i] += trust[t] * precision[i] * o * o / 16 * by_noise * by_noise
        total -= trust[t] * np.log(volume)
    total += 0.5 * prior * np.square(correction[1] - usual_noise).sum()
    gradient[1] += prior * (correction[1] - usual_noise)
    curvature[1] += prior
    return total, gradient, curvature


@kernel
def descend(correction: np.ndarray, free: np.ndarray, steps: int, problem: Problem) -> np.ndarray:
    """Gradient steps scaled by the curvature. A step that does not lower the cost is halved, never taken."""
    value, gradient, curvature = cost(correction, problem)
    length = 1.0
    for _ in range(steps):
        trial = correction - length * free.reshape(2, 1) * gradient / curvature
        outcome = cost(trial, problem)
        if outcome[0] < value:
            correction, (value, gradient, curvature) = trial, outcome
            length = min(1.0, 1.5 * length)
        else:
            length /= 2
    return correction
