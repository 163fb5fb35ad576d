"""What the store knows of a speaker, and the rule for names."""

import unicodedata
from dataclasses import dataclass
from numbers import Integral

from tdsv.errors import TdsvError

Name = str | int

_LONGEST_NAME = 200
_WITHOUT_JOINERS = str.maketrans("", "", "\u200c\u200d")  # part of the spelling in Persian and Indic scripts


@dataclass
class Speaker:
    name: str
    model: str
    text: str | None  # none for a speaker who answers prompts
    enrolled_at: float
    vetted_by: str | None = None  # the digest of the model that found the phrase long enough
    adaptations: int = 0
    accepts: int = 0
    failures: int = 0
    locked_until: float = 0
    prompt: str | None = None
    prompt_expires: float = 0
    unanswered_prompts: int = 0
    last_used_at: float | None = None  # the last enrolment or accept; none if that was under release 0.1
    unused_since: float = 0  # the same, or else when the store was upgraded
    id: str = ""  # random; the audit log knows the speaker by it
    revision: str = ""  # another whenever the voiceprint changes
    locked: bool = False  # when the speaker was read, by the store's clock
    reenrol: bool = False  # not stored: `Voices.speakers` works it out

    def listed(self, show_text: bool) -> dict[str, object]:
        """For JSON."""
        row = {
            "speaker": self.name,
            "prompted": self.text is None,
            "adaptations": self.adaptations,
            "failures": self.failures,
            "locked": self.locked,
            "reenrol": self.reenrol,
            "last_used_at": self.last_used_at,
        }
        return {**row, "text": self.text} if show_text else row


def checked_name(speaker: Name) -> str:
    """The name as it was spelt, in NFC."""
    if isinstance(speaker, bool) or not isinstance(speaker, str | Integral):
        raise TdsvError(f"a speaker's name is text or a whole number, not {type(speaker).__name__}")
    name = unicodedata.normalize("NFC", str(speaker))
    folded = folded_name(name)
    visible = folded.translate(_WITHOUT_JOINERS)
    if not visible.strip() or not visible.isprintable() or len(folded) > _LONGEST_NAME:
        raise TdsvError(f"a speaker's name is 1 to {_LONGEST_NAME} printable characters")
    return name


def folded_name(name: str) -> str:
    """Without outer white space, and with one plain space for each inner run of spaces of any width."""
    plain = "".join(" " if unicodedata.category(character) == "Zs" else character for character in name.strip())
    return " ".join(word for word in plain.split(" ") if word)
