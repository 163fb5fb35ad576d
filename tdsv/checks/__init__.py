"""Checks on an attempt besides its voice: is it fit to judge, are the words right, is it a replay."""

from tdsv.checks import audio, phrase, templates, word_voices
from tdsv.checks.base import Check

__all__ = ["Check", "audio", "phrase", "templates", "word_voices"]
