"""Dynamic time warping: lining up two utterances with each other, with no model of their sounds."""

import numpy as np

from tdsv.hmm.kernels import IMPOSSIBLE
from tdsv.kernel import kernel


@kernel
def warp(similarities: np.ndarray, penalty: float) -> np.ndarray:
    """[steps, 3]: the row, column and weight of each step of the best path from corner to corner.

    A diagonal step weighs 2 and any other 1, so every path weighs rows + columns. The others also cost `penalty`.
    """
    rows, columns = similarities.shape
    cost = np.float32(penalty)
    totals = np.empty((rows + 1, columns + 1), np.float32)
    totals[0], totals[:, 0], totals[0, 0] = IMPOSSIBLE, IMPOSSIBLE, 0
    for row in range(rows):
        above, here, gains = totals[row], totals[row + 1], similarities[row]
        for column in range(columns):  # apart from the next loop, so that it is vectorised
            here[column + 1] = max(above[column] + gains[column], above[column + 1] - cost) + gains[column]
        left = here[0]
        for column in range(columns):
            left = here[column + 1] = max(here[column + 1], left + (gains[column] - cost))
    path = np.empty((rows + columns, 3), np.int32)
    step, row, column = len(path), rows - 1, columns - 1
    while row >= 0 and column >= 0:
        step -= 1
        path[step, 0], path[step, 1], path[step, 2] = row, column, 1
        up, left = totals[row, column + 1], totals[row + 1, column]
        if totals[row, column] + similarities[row, column] + cost >= max(up, left):
            path[step, 2] = 2
            row, column = row - 1, column - 1
        elif up >= left:
            row -= 1
        else:
            column -= 1
    return path[step:]
