"""Compensation: an utterance's features in, the same features with less of the channel or the noise out."""

from tdsv.compensation import bussgang, cepstral, contrast, likelihood, offset, spectral
from tdsv.compensation.base import Compensation, Take

__all__ = ["Compensation", "Take", "bussgang", "cepstral", "contrast", "likelihood", "offset", "spectral"]
