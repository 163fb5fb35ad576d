"""Enrolling and verifying real callers."""

from tdsv.service.attempts import Outcome, Ticket
from tdsv.service.decisions import Decision, Policy, TakeVerdict
from tdsv.service.enrolment import Enrolled, Enrolment
from tdsv.service.speakers import Speaker
from tdsv.service.store.audit import AuditEntry
from tdsv.service.stream import Stream
from tdsv.service.voices import Voices

__all__ = [
    "AuditEntry",
    "Decision",
    "Enrolled",
    "Enrolment",
    "Outcome",
    "Policy",
    "Speaker",
    "Stream",
    "TakeVerdict",
    "Ticket",
    "Voices",
]
