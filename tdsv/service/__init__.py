"""Enrolling and verifying real callers."""

from tdsv.service.decisions import Decision, Policy
from tdsv.service.enrolment import Enrolled, Enrolment, TakeVerdict
from tdsv.service.speakers import Speaker
from tdsv.service.stream import Stream
from tdsv.service.voices import Voices

__all__ = ["Decision", "Enrolled", "Enrolment", "Policy", "Speaker", "Stream", "TakeVerdict", "Voices"]
