"""All that a corpus script in local/ imports from tdsv. These names are kept; see docs/adding-a-corpus.md."""

from tdsv.audio import RATE
from tdsv.audio.telephone import Handset
from tdsv.corpus.datadir import Utterance, read_data_dir, read_genders
from tdsv.corpus.description import PARTS, Corpus, Options, Pairing, Request
from tdsv.corpus.download import Repository, corpus_root
from tdsv.corpus.lists import KeyedList, natural
from tdsv.corpus.manifests import find_manifests, read_manifests
from tdsv.corpus.ndx import add_lists
from tdsv.corpus.pairing import calls_of_several, cnorm_protocol, default_models, default_trials
from tdsv.corpus.sources import File, Joined, Pipe, RawPcm, Simulated, Spoken, Trimmed
from tdsv.corpus.table import Row, find_table, one_word, read_recordings
from tdsv.corpus.user_lists import LexiconOptions, ListOptions, OwnOptions, add_models_and_trials, own_corpus
from tdsv.corpus.words import LINE, WordTakes, in_noise, through
from tdsv.errors import InputError, TdsvError
from tdsv.files import numbered_lines, read_text
from tdsv.grouping import grouped
from tdsv.lexicon import Lexicon, complete, english, normalise, read_lexicon
from tdsv.lexicon.text import DIGITS

__all__ = [
    "DIGITS",
    "LINE",
    "PARTS",
    "RATE",
    "Corpus",
    "File",
    "Handset",
    "InputError",
    "Joined",
    "KeyedList",
    "Lexicon",
    "LexiconOptions",
    "ListOptions",
    "Options",
    "OwnOptions",
    "Pairing",
    "Pipe",
    "RawPcm",
    "Repository",
    "Request",
    "Row",
    "Simulated",
    "Spoken",
    "TdsvError",
    "Trimmed",
    "Utterance",
    "WordTakes",
    "add_lists",
    "add_models_and_trials",
    "calls_of_several",
    "cnorm_protocol",
    "complete",
    "corpus_root",
    "default_models",
    "default_trials",
    "english",
    "find_manifests",
    "find_table",
    "grouped",
    "in_noise",
    "natural",
    "normalise",
    "numbered_lines",
    "one_word",
    "own_corpus",
    "read_data_dir",
    "read_genders",
    "read_lexicon",
    "read_manifests",
    "read_recordings",
    "read_text",
    "through",
]
