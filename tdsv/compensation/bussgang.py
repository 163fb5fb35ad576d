"""Huang and Rao's adaptive channel estimate (Eq. 9 and 10): causal, one frame at a time."""

from functools import lru_cache

import numpy as np

from tdsv.compensation.base import Compensation, Take
from tdsv.compensation.spectral import levels_db, speech_shares
from tdsv.hmm.graphs import WeightedGraph
from tdsv.hmm.phones import Decoder, PhoneModels
from tdsv.kernel import kernel
from tdsv.methods import added, setting


class Bussgang(Compensation, name="bussgang"):
    """The channel starts from the running average spectrum, and Eq. 9 corrects that."""

    threshold: float = setting("threshold", default=0.2)  # nodes no more probable than this are left out of Eq. 10
    # Δ; 4 would undo the fourth root in Eq. 1 at once. It halves over `halving_frames`, as a running mean's step falls.
    first_step: float = setting("first_step", default=0.2)
    halving_frames: float = setting("halving_frames", default=40.0)
    last_step: float = setting("last_step", default=0.01)
    # Keeps rival nodes alive while the channel is still wrong.
    acoustic_scale: float = setting("acoustic_scale", default=0.15)
    scale_weights: bool = setting("scale_weights", default=False)  # whether that flattens the mixture weights too
    # After so many frames of speech, half of the running average is believed; with 0 it is not used.
    average_frames: float = setting("average_frames", default=8.0)
    noise_margin_db: float = setting("noise_margin_db", default=8.0)  # over the quietest frame; see `speech_shares`
    noise_rise_db: float = setting("noise_rise_db", default=0.04)  # a frame, so that a dropout is forgotten
    carry: bool = setting("carry", default=True)  # the estimate goes on from one phrase of a call to the next

    positive = ("halving_frames",)
    upgrades = (
        added(
            halving_frames=1.0,
            scale_weights=True,
            average_frames=0.0,
            noise_margin_db=-200.0,
            noise_rise_db=0.0,
            carry=False,
        ),
    )

    @property
    def follows_calls(self) -> bool:
        return self.carry

    def stream(self, decoder: Decoder) -> "BussgangStream":
        return BussgangStream(self, decoder)

    def for_call(self) -> Compensation:
        return _InCall(self)

    def apply(self, take: Take) -> Take:
        return self.for_call().apply(take)


class _InCall(Compensation):
    name = "bussgang"

    def __init__(self, settings: Bussgang) -> None:
        self._settings = settings
        self._stream: BussgangStream | None = None

    def apply(self, take: Take) -> Take:
        if self._stream:
            self._stream.expect(take.alignment.decoder)
        else:
            self._stream = self._settings.stream(take.alignment.decoder)
        powers = self._stream.feed(take.features)
        return take.with_features(powers, channel=self._stream.channel, channel_by_frame=powers / take.features)


class BussgangStream:
    """Feed it filter powers in chunks of any size; each frame comes back corrected by the frames before it."""

    def __init__(self, settings: Bussgang, decoder: Decoder) -> None:
        self._settings = settings
        self._average = RunningAverage(settings, decoder.models)
        self._residual = np.ones(decoder.models.mixtures.means.shape[1])  # c of Eq. 9
        self._evidence = np.zeros(1)  # the frames that it has learnt from
        self.expect(decoder)

    @property
    def channel(self) -> np.ndarray:
        """The correction that the next frame will get."""
        return self._average.correction * self._residual

    def expect(self, decoder: Decoder) -> None:
        """The call's next phrase begins. The estimate is kept."""
        self._graph = decoder.weighted_graph
        mixtures, (rows, self._offsets) = decoder.models.mixtures, decoder.gaussians
        self._means = mixtures.means[rows]
        # With one shared variance the quadratic term is the same for every Gaussian, and cancels.
        self._linear = np.ascontiguousarray(mixtures.coefficients[rows, : len(self._residual) + 1].T)
        self._log_weights = decoder.log_weights * (not self._settings.scale_weights)
        self._linear[0] -= self._log_weights
        self._forward = np.concatenate([np.zeros(len(self._graph.row)), np.exp(self._graph.start)])

    def feed(self, powers: np.ndarray) -> np.ndarray:
        settings = self._settings
        steps = settings.first_step, settings.halving_frames, settings.last_step
        model = self._linear, self._log_weights, self._means, self._offsets
        memory = self._residual, self._forward, self._evidence
        flattened, shares = self._average.feed(powers)
        return _adapt(flattened, shares, settings.threshold, settings.acoustic_scale, steps, memory, model, self._graph)


class RunningAverage:
    """Blind deconvolution by the speech so far, towards the phone models' average spectrum."""

    def __init__(self, settings: Bussgang, models: PhoneModels) -> None:
        self._settings, self._usual = settings, _usual_spectrum(models)
        self._frames, self._quietest_db = 0, np.inf
        self._sums = np.r_[np.full(len(self._usual), 1e-20), 0]  # of the frames' shapes, then of their shares
        self.correction = np.ones(len(self._usual))

    def feed(self, powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The powers, each corrected by the average before it, and how far each frame counts as speech."""
        level_db = levels_db(powers)
        shares = speech_shares(self._above_noise_db(level_db), self._settings.noise_margin_db)
        if not self._settings.average_frames:
            return powers.astype(np.float64), shares
        shapes = powers * (shares * 10 ** (-level_db / 10))[:, None]
        sums = np.vstack([self._sums, np.column_stack([shapes, shares])]).cumsum(axis=0)
        gaps, heard = np.log(self._usual / sums[:, :-1]), sums[:, -1:]
        belief = heard / (heard + self._settings.average_frames)
        corrections = np.exp(belief * (gaps - gaps.mean(axis=1, keepdims=True)))
        self._sums, self.correction = sums[-1], corrections[-1]
        return powers * corrections[:-1], shares

    def _above_noise_db(self, level_db: np.ndarray) -> np.ndarray:
        """The noise is at the level of the quietest frame so far, which is slowly forgotten."""
        sinking = level_db - self._settings.noise_rise_db * (self._frames + np.arange(len(level_db)))
        quietest = np.minimum.accumulate(np.concatenate([[self._quietest_db], sinking]))
        self._frames, self._quietest_db = self._frames + len(level_db), quietest[-1]
        return sinking - quietest[1:]


@lru_cache(maxsize=4)
def _usual_spectrum(models: PhoneModels) -> np.ndarray:
    """The mean shape of the powers that the speech states' Olano means stand for."""
    first = models.mixtures.offsets[models.states_per_phone]
    powers = models.mixtures.means[first:] ** 4
    return models.mixtures.weights[first:] * 10 ** (-levels_db(powers) / 10) @ powers


@kernel
def _adapt(
    powers: np.ndarray,
    shares: np.ndarray,
    threshold: float,
    acoustic_scale: float,
    steps: tuple[float, float, float],
    memory: tuple[np.ndarray, np.ndarray, np.ndarray],
    model: tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray],
    graph: WeightedGraph,
) -> np.ndarray:
    first_step, halving_frames, last_step = steps
    channel, forward, evidence = memory
    linear, log_weights, means, offsets = model
    row, source, arcs = graph.row, graph.source, graph.arcs
    stay, enter, arc_weight = np.exp(graph.stay), np.exp(graph.enter), np.exp(graph.arc_weight)
    size, nodes, states = len(channel), len(row), len(offsets) - 1
    out = np.empty(powers.shape, np.float32)
    observed, estimate = np.empty(size, np.float32), np.empty(size)
    predicted, mass, density, scores = np.empty(nodes), np.empty(states), np.empty(states), np.empty(len(means))
    log_densities = np.empty(len(means), np.float32)  # all at once, since that vectorises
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
        for g in range(len(log_densities)):
            log_densities[g] = linear[0, g]
        for i in range(size):
            value = observed[i]
            for g in range(len(log_densities)):
                log_densities[g] += linear[i + 1, g] * value
        best = -1e30
        for state in range(states):
            if mass[state] > 1e-12:
                for g in range(offsets[state], offsets[state + 1]):
                    scores[g] = log_densities[g] * acoustic_scale * shares[t] + log_weights[g]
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
            step = shares[t] * max(last_step, first_step / (1 + evidence[0] / halving_frames))
            evidence[0] += shares[t] * kept
            for i in range(size):
                channel[i] *= np.exp(step * kept * min(estimate[i] / kept / observed[i] - 1, 1.0))
    return out
