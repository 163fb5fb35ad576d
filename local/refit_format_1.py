"""Refit the calibration that replaces that of release 0.1.0's bundled model, wherever a store still holds that model.

usage: python local/refit_format_1.py OLD_MODEL data/english/calibration      after stage 0 of local/build_model.sh
"""

import sys
from dataclasses import replace
from pathlib import Path

from tdsv.formats.container import pack, unpack
from tdsv.formats.upgrades import REFIT, calibration_digest
from tdsv.scoring.shared_conditions import SharedConditions
from tdsv.service.recalibration import recalibrated
from tdsv.system import System


def main(model: Path, calls: Path) -> None:
    system = replace(System.load(model), calibration=SharedConditions(lines=270, line_takes=100))
    fitted = recalibrated(system, calls).calibration
    assert fitted is not None
    replaced = calibration_digest(unpack(model.read_bytes())[0])
    REFIT.write_bytes(pack(fitted.state, calibration=fitted.describe(), replaces=replaced))


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
