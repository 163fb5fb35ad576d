"""Text-dependent speaker verification for telephone speech. See docs/api.md."""

from typing import TYPE_CHECKING, Any

from tdsv.errors import TdsvError

if TYPE_CHECKING:
    from tdsv.service import (
        AuditEntry,
        Decision,
        Enrolled,
        Enrolment,
        Outcome,
        Policy,
        Speaker,
        Stream,
        TakeVerdict,
        Ticket,
        Voices,
    )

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
    "TdsvError",
    "Ticket",
    "Voices",
]


def __getattr__(name: str) -> Any:
    """The service is imported on first use, so that the recipe's steps and `--help` do not wait for it."""
    if name == "__version__":
        from importlib.metadata import version

        return version("tdsv")
    if name not in __all__:
        raise AttributeError(f"module 'tdsv' has no attribute '{name}'")
    import importlib

    return getattr(importlib.import_module("tdsv.service"), name)
