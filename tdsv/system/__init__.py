"""The one pipeline from samples to evidence, and its training."""

from tdsv.system.system import BUNDLED_MODEL, BUNDLED_MODELS, VOICE, AlignedUtterance, Evidence, Panel, Probe, System
from tdsv.system.voiceprint import Voiceprint

__all__ = [
    "BUNDLED_MODEL",
    "BUNDLED_MODELS",
    "VOICE",
    "AlignedUtterance",
    "Evidence",
    "Panel",
    "Probe",
    "System",
    "Voiceprint",
]
