"""Enrolling and verifying real callers."""

from tdsv.service.decisions import Decision, Policy
from tdsv.service.stream import Stream
from tdsv.service.voices import Voices

__all__ = ["Decision", "Policy", "Stream", "Voices"]
