"""The verifier for words that nobody else has said."""

from tdsv.verifiers.template.verifier import Template

__all__ = ["Template"]
