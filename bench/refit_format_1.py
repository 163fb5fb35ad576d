"""Refit the calibration that replaces that of release 0.1.0's bundled model, wherever a store still holds that model.

usage: python bench/refit_format_1.py OLD_MODEL data/english/calibration      after stage 0 of local/build_model.sh
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from tdsv.formats.container import pack, unpack
from tdsv.formats.upgrades import REFIT, calibration_digest
from tdsv.scoring.calibration import Trials
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.service.recalibration import recalibrated
from tdsv.system import System


class ByTestAlone(SharedConditions):
    """Format-1 voiceprints did not record their conditions. That is less to go on, so the fit is more cautious."""

    lines: int = 270
    line_takes: int = 100

    def fitted(self, trials: Trials, weights: np.ndarray | None = None) -> SharedConditions:
        cautious = SharedConditions(lines=self.lines, line_takes=self.line_takes, quantile=0.999, confidence=0.95)
        return cautious.fitted(replace(trials, enrolled=trials.test))


def main(model: Path, calls: Path) -> None:
    system = replace(System.load(model), calibration=ByTestAlone())
    fitted = recalibrated(system, calls).calibration
    assert fitted is not None
    replaced = calibration_digest(unpack(model.read_bytes())[0])
    REFIT.write_bytes(pack(fitted.state, calibration=fitted.describe(), replaces=replaced))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
