"""The verifier of `default`."""

from tdsv.verifiers.supervector.verifier import Supervector

__all__ = ["Supervector"]
