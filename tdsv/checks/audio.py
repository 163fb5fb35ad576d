"""Is the audio fit to judge?"""

from tdsv.audio.levels import snr_db
from tdsv.checks.base import Check
from tdsv.errors import Unscorable
from tdsv.methods import Arrays, setting
from tdsv.scoring.calibration import Found


class AudioCheck(Check, name="audio"):
    least_snr_db: float = setting("least_snr_db", default=8.0)

    def prepare(self, found: Found) -> Arrays:
        if snr_db(found.phrase.samples) < self.least_snr_db:
            raise Unscorable("no speech stands out from the noise", code="too_noisy")
        return {}
