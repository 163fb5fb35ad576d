"""Verifiers: they judge who spoke."""

from tdsv.verifiers import gmm_ubm, nearest, onnx_embedding, phrase_hmm, supervector, template
from tdsv.verifiers.base import Example, Verifier

__all__ = ["Example", "Verifier", "gmm_ubm", "nearest", "onnx_embedding", "phrase_hmm", "supervector", "template"]
