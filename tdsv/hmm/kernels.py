"""Compiled inner loops. They stay in one file because numba's cache misses edits to a callee in another.

Scores are laid out [Gaussians or states, frames], so that loops over frames use vector registers.
"""

import math

import numpy as np

from tdsv.kernel import inlined, kernel

IMPOSSIBLE = -1e30  # stands for log 0; a real infinity is undefined under fastmath
_f = np.float32


@inlined
def _exp(x: np.float32) -> np.float32:
    """exp(x) for x ≤ 0 to float32 precision. Unlike the C library's, it vectorises."""
    power = max(x, _f(-80)) * _f(1.44269504)
    whole = np.floor(power + _f(0.5))
    r = power - whole
    tail = _f(0.0555034) + r * (_f(0.00967127) + r * _f(0.00133905))
    series = _f(1) + r * (_f(0.69314718) + r * (_f(0.24022237) + r * tail))
    return series * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@inlined
def _log(x: np.float32) -> np.float32:
    """log(x) for x ≥ 1, likewise."""
    bits = _f(x).view(np.int32)
    exponent = np.int32(bits - np.int32(0x3F3504F3)) >> np.int32(23)  # leaves a mantissa between √½ and √2
    mantissa = np.int32(bits - (exponent << np.int32(23))).view(np.float32)
    z = (mantissa - _f(1)) / (mantissa + _f(1))
    square = z * z
    series = _f(2) + square * (_f(2 / 3) + square * (_f(2 / 5) + square * _f(2 / 7)))
    return _f(np.int32(exponent)) * _f(0.69314718) + z * series


@kernel
def mix(scores: np.ndarray, offsets: np.ndarray, normalise: bool) -> np.ndarray:
    """Log-sum-exp over each state's rows of `scores`: [states, frames]. `normalise` leaves posteriors in `scores`."""
    frames = scores.shape[1]
    out = np.empty((len(offsets) - 1, frames), np.float32)
    total = np.empty(frames, np.float32)
    for state in range(len(out)):
        first, end = offsets[state], offsets[state + 1]
        for t in range(frames):
            out[state, t] = scores[first, t]
            total[t] = 0
        for row in range(first + 1, end):
            for t in range(frames):
                out[state, t] = max(out[state, t], scores[row, t])
        for row in range(first, end):
            for t in range(frames):
                scores[row, t] = _exp(scores[row, t] - out[state, t])
                total[t] += scores[row, t]
        for t in range(frames):
            out[state, t] += _log(total[t])
        if normalise:
            for row in range(first, end):
                for t in range(frames):
                    scores[row, t] /= total[t]
    return out


@kernel
def chain_scores(emissions: np.ndarray, stay: np.ndarray, leave: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The best path's score through each of many left-to-right chains, from its first state to its last."""
    frames = emissions.shape[1]
    out = np.full(len(offsets) - 1, IMPOSSIBLE)
    best = np.empty(frames + 1, np.float32)
    for chain in range(len(out)):
        first, end = offsets[chain], offsets[chain + 1]
        slack = frames - (end - first)
        if slack < 0:
            continue
        # best[k] belongs to the frame k after the earliest at which the state can be reached.
        best[0], best[1:] = 0, IMPOSSIBLE
        enter = _f(0)
        for state in range(first, end):
            row, loop, score = emissions[state, state - first :], stay[state], _f(IMPOSSIBLE)
            for k in range(slack + 1):
                score = max(score + (loop + row[k]), best[k] + (enter + row[k]))
                best[k] = score
            enter = leave[state]
        out[chain] = best[slack]
    return out


@kernel
def viterbi(
    emissions: np.ndarray,
    row: np.ndarray,
    source: np.ndarray,
    stay: np.ndarray,
    enter: np.ndarray,
    arcs: np.ndarray,
    arc_weight: np.ndarray,
    start: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The best path's score and its node at each frame. The arguments after `emissions` are a `WeightedGraph`."""
    frames, nodes = emissions.shape[1], len(row)
    by_frame = np.ascontiguousarray(emissions.T)
    score = np.full(nodes + len(start), IMPOSSIBLE)
    score[nodes:] = start
    arriving = np.empty(nodes)
    entered = np.empty((frames, nodes), np.bool_)
    came_from = np.zeros((frames, len(start)), np.int32)
    for t in range(frames):
        for node in range(nodes):
            arriving[node] = score[np.uint32(source[node])] + enter[node]
        for node in range(nodes):
            staying = score[node] + stay[node]
            entered[t, node] = arriving[node] > staying
            score[node] = max(arriving[node], staying) + by_frame[t, np.uint32(row[node])]
        for junction in range(nodes, len(score)):
            score[junction] = IMPOSSIBLE
        for arc in range(len(arcs)):
            node, junction = arcs[arc, 0], arcs[arc, 1]
            if score[node] + arc_weight[arc] > score[junction]:
                score[junction] = score[node] + arc_weight[arc]
                came_from[t, junction - nodes] = node
    path = np.zeros(frames, np.int32)
    if score[-1] > IMPOSSIBLE / 2:
        at = len(score) - 1
        for t in range(frames - 1, -1, -1):
            if at >= nodes:
                at = came_from[t, at - nodes]
            path[t] = at
            if entered[t, at]:
                at = source[at]
    return score[-1], path


@inlined
def _log_add(a: float, b: float) -> float:
    gap = -abs(a - b)
    return max(a, b) + (math.log1p(math.exp(gap)) if gap > -20 and a > IMPOSSIBLE / 2 else 0.0)


@kernel
def forward_backward(
    emissions: np.ndarray,
    row: np.ndarray,
    source: np.ndarray,
    stay: np.ndarray,
    enter: np.ndarray,
    arcs: np.ndarray,
    arc_weight: np.ndarray,
    start: np.ndarray,
) -> tuple[float, np.ndarray]:
    """The log-likelihood over all paths, and the posterior of each row of `emissions` at each frame."""
    frames, nodes = emissions.shape[1], len(row)
    forward = np.full((frames + 1, nodes + len(start)), IMPOSSIBLE)
    forward[0, nodes:] = start
    for t in range(frames):
        before, now = forward[t], forward[t + 1]
        for node in range(nodes):
            now[node] = _log_add(before[node] + stay[node], before[source[node]] + enter[node])
            now[node] += emissions[row[node], t]
        for arc in range(len(arcs)):
            now[arcs[arc, 1]] = _log_add(now[arcs[arc, 1]], now[arcs[arc, 0]] + arc_weight[arc])
    total = forward[-1, -1]
    posteriors = np.zeros(emissions.shape, np.float32)
    backward, earlier = np.full(forward.shape[1], IMPOSSIBLE), np.empty(forward.shape[1])
    backward[-1] = 0
    for t in range(frames - 1, -1, -1):
        for arc in range(len(arcs)):
            backward[arcs[arc, 0]] = _log_add(backward[arcs[arc, 0]], backward[arcs[arc, 1]] + arc_weight[arc])
        earlier[:] = IMPOSSIBLE
        for node in range(nodes):
            occupancy = forward[t + 1, node] + backward[node] - total
            if occupancy > -25:  # paths through the other nodes add nothing that float32 can hold
                posteriors[row[node], t] += math.exp(occupancy)
                onward = backward[node] + emissions[row[node], t]
                earlier[node] = _log_add(earlier[node], onward + stay[node])
                earlier[source[node]] = _log_add(earlier[source[node]], onward + enter[node])
        backward, earlier = earlier, backward
    return total, posteriors


@kernel
def centred_statistics(
    frames: np.ndarray,
    states: np.ndarray,
    wanted: np.ndarray,
    constants: np.ndarray,
    means: np.ndarray,
    scales: np.ndarray,
    temperature: float,
) -> tuple[np.ndarray, np.ndarray]:
    """For each Gaussian of the sorted `wanted` states: its frames' count, and their sum in deviations from its mean."""
    gaussians, size = means.shape[1:]
    counts, sums = np.zeros((len(wanted), gaussians), np.float32), np.zeros((len(wanted), gaussians, size), np.float32)
    deviations, scores = np.empty((gaussians, size), np.float32), np.empty(gaussians, np.float32)
    for t, state in enumerate(states):
        for g in range(gaussians):
            distance = _f(0)
            for d in range(size):
                deviations[g, d] = (frames[t, d] - means[state, g, d]) * scales[state, g, d]
                distance += deviations[g, d] * deviations[g, d]
            scores[g] = (constants[state, g] - distance / 2) / temperature
        best = scores.max()
        for g in range(gaussians):
            scores[g] = math.exp(scores[g] - best)
        place, total = np.searchsorted(wanted, state), scores.sum()
        for g in range(gaussians):
            posterior = scores[g] / total
            if posterior > 1e-4:
                counts[place, g] += posterior
                for d in range(size):
                    sums[place, g, d] += posterior * deviations[g, d]
    return counts, sums
