"""Words as they are typed, and how they are pronounced."""

from tdsv.lexicon.cmudict import english
from tdsv.lexicon.pronunciations import Lexicon, complete, read_lexicon, write_lexicon
from tdsv.lexicon.text import normalise, readings

__all__ = ["Lexicon", "complete", "english", "normalise", "read_lexicon", "readings", "write_lexicon"]
