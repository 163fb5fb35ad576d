"""Huang and Rao's adaptive channel estimate (Eq. 9 and 10): causal, one frame at a time."""

import numpy as np

from tdsv.compensation.base import Compensation, Take
from tdsv.hmm.phones import Decoder
from tdsv.kernel import kernel
from tdsv.methods import setting


class Bussgang(Compensation, name="bussgang"):
    threshold: float = setting("threshold", default=0.2)  # nodes no more probable than this are left out of Eq. 10
    # Δ; 4 undoes the fourth root in Eq. 1 at once. It then falls as a running mean's does.
    first_step: float = setting("first_step", default=4.0)
    last_step: float = setting("last_step", default=0.1)
    # Keeps rival nodes alive while the channel is still wrong.
    acoustic_scale: float = setting("acoustic_scale", default=0.3)

    def stream(self, decoder: Decoder) -> "BussgangStream":
        return BussgangStream(self, decoder)

    def apply(self, take: Take) -> Take:
        stream = self.stream(take.alignment.decoder)
        powers = stream.feed(take.features)
        return take.with_features(powers, channel=stream.channel, channel_by_frame=powers / take.features)


class BussgangStream:
    """Feed it filter powers in chunks of any size; each frame comes back corrected by the frames before it."""

    def __init__(self, settings: Bussgang, decoder: Decoder) -> None:
        mixtures, (rows, offsets) = decoder.models.mixtures, decoder.gaussians
        size = mixtures.means.shape[1]
        row, source, stay, enter, arcs, arc_weight, start = decoder.weighted_graph
        # With one shared variance the quadratic term is the same for every Gaussian, and cancels.
        linear = np.ascontiguousarray(mixtures.coefficients[rows, : size + 1])
        self._model = (
            linear,
            mixtures.means[rows],
            offsets,
            row,
            source,
            np.exp(stay),
            np.exp(enter),
            arcs,
            np.exp(arc_weight),
        )
        self._settings = np.array(
            [settings.threshold, settings.first_step, settings.last_step, settings.acoustic_scale]
        )
        self._forward = np.concatenate([np.zeros(len(row)), np.exp(start)])
        self._evidence = np.zeros(1)
        self.channel = np.ones(size)

    def feed(self, powers: np.ndarray) -> np.ndarray:
        return _adapt(powers, self.channel, self._forward, self._evidence, self._settings, *self._model)


@kernel
def _adapt(
    powers: np.ndarray,
    channel: np.ndarray,
    forward: np.ndarray,
    evidence: np.ndarray,
    settings: np.ndarray,
    linear: np.ndarray,
    means: np.ndarray,
    offsets: np.ndarray,
    row: np.ndarray,
    source: np.ndarray,
    stay: np.ndarray,
    enter: np.ndarray,
    arcs: np.ndarray,
    arc_weight: np.ndarray,
) -> np.ndarray:
    threshold, first_step, last_step, acoustic_scale = settings
    size, nodes, states = len(channel), len(row), len(offsets) - 1
    out = np.empty(powers.shape, np.float32)
    observed, estimate = np.empty(size, np.float32), np.empty(size)
    predicted, mass, density, scores = np.empty(nodes), np.empty(states), np.empty(states), np.empty(len(linear))
    for t in range(len(powers)):
        for i in range(size):
            out[t, i] = channel[i] * powers[t, i]
            observed[i] = np.sqrt(out[t, i])
        scale = 1 / observed.sum()
        for i in range(size):
            observed[i] = np.sqrt(observed[i] * scale)

        mass[:] = 0
        for node in range(nodes):
            predicted[node] = forward[node] * stay[node] + forward[source[node]] * enter[node]
            mass[row[node]] += predicted[node]
        best = -1e30
        for state in range(states):
            if mass[state] > 1e-12:
                for g in range(offsets[state], offsets[state + 1]):
                    score = linear[g, 0]
                    for i in range(size):
                        score += linear[g, i + 1] * observed[i]
                    scores[g] = score * acoustic_scale
                    best = max(best, scores[g])
        total = 0.0
        for state in range(states):
            density[state] = 0
            if mass[state] > 1e-12:
                for g in range(offsets[state], offsets[state + 1]):
                    scores[g] = np.exp(scores[g] - best) if scores[g] > best - 30 else 0
                    density[state] += scores[g]
                total += mass[state] * density[state]
        forward[nodes:] = 0
        for node in range(nodes):
            forward[node] = predicted[node] * density[row[node]] / total
        for arc in range(len(arcs)):
            forward[arcs[arc, 1]] += forward[arcs[arc, 0]] * arc_weight[arc]

        kept = 0.0
        estimate[:] = 0
        for state in range(states):
            if mass[state] * density[state] > threshold * total:
                for g in range(offsets[state], offsets[state + 1]):
                    probability = mass[state] * scores[g] / total
                    kept += probability
                    for i in range(size):
                        estimate[i] += probability * means[g, i]
        if kept > 0:
            step = max(last_step, first_step / (1 + evidence[0]))
            evidence[0] += kept
            for i in range(size):
                channel[i] *= np.exp(step * kept * min(estimate[i] / kept / observed[i] - 1, 1.0))
    return out
