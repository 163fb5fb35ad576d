"""From each released format to the next. A method's own settings and state are upgraded by `Method.upgrades`.

A released step is never edited: the values in it are what that release's code held as constants.
"""

import hashlib
from pathlib import Path
from typing import Any

from tdsv.formats.container import unpack
from tdsv.methods import Arrays, nest, unnest, unnest_list

Description = dict[str, Any]
Contents = tuple[Arrays, Description]

# Today's kind of calibration for the bundled model of format 1, whose own lets in impostors who share a line.
REFIT = Path(__file__).parents[1] / "models" / "english-format-1.calibration"

_FIRST_SEARCH = {
    "type": "phrase-search",
    "least_purity": 0.985,
    "least_steadiness": 0.97,
    "first_penalty": 0.06,
    "second_penalty": 0.13,
    "last_penalty": 0.21,
    "reach_ms": 160,
    "gap_penalty": 1.5,
    "worst_frame": 8.0,
    "faint_penalty": 1.25,
    "slack_ms": 60,
    "margin_ms": 200,
    "quiet_db": 15.0,
    "hum_db": 13.5,
    "echo_gain": 0.13,
}

_FIRST_CALIBRATION = {
    "type": "condition-logistic",
    "loud_frames": 30,
    "phrase_states": 30,
    "caution": 0.4,
    "tolerance": 0.25,
}
_FIRST_WORD_VOICES = {
    "type": "word-voices",
    "doubt_ends": 1.0,
    "least_odds": 4.5,
    "bar_slope": 4.2,
    "free_share": 0.13,
    "highest_bar": 2.2,
    "word_relief": 0.35,
    "usual_gap": 2.5,
    "prior": 4.5,
}


def upgraded(arrays: Arrays, description: Description) -> Contents:
    for step in _STEPS[description["format"] - 1 :]:
        arrays, description = step(arrays, description)
    return arrays, description


def _from_format_1(arrays: Arrays, old: Description) -> Contents:
    if "pronunciations" in old:
        return _voiceprint(arrays, old)
    if old.get("kind") == "System":
        return _system(arrays, old)
    if old.get("kind") == "Segmenter":
        return arrays, {"kind": "phone model", **_segmenter(old)}
    if old.get("kind") == "Compensator":
        return arrays, {
            "kind": "compensation",
            "segmenter": _segmenter(old["segmenter"]),
            "compensation": _method(old["compensation"]),
            "step_ms": old["segmenter"]["front_end"]["step_ms"],
        }
    return arrays, old


def _method(old: Description) -> Description:
    settings = {key: value for key, value in old.items() if key != "type"}
    return {"type": old["type"], "version": 1, "settings": settings, "files": {}}


def _segmenter(old: Description) -> Description:
    return {
        "front_end": _method(old["front_end"]),
        "lexicon": old["lexicon"],
        "vocabulary": old["vocabulary"],
        "search": None,
    }


def _system(arrays: Arrays, old: Description) -> Contents:
    calibration = unnest("calibration", arrays)
    new: Description = {
        "kind": "system",
        "name": old["name"],
        "segmenter": _segmenter(old["segmenter"]),
        "parts": [],
        "checks": [],
        "calibration": None,
    }
    moved = nest("segmenter", unnest("segmenter", arrays))
    for index, part in enumerate(old["parts"]):
        methods = {role: _method(part[role]) for role in ("front_end", "compensation", "verifier")}
        new["parts"].append({**part, **methods, "cohort_probes": 200})
        moved |= nest(f"parts/{index}", unnest(str(index), arrays))
    if calibration:
        # Only a calibrated system could serve callers. It gains the search and the guards that such systems have now.
        new["segmenter"]["search"] = _method(_FIRST_SEARCH)
        new["checks"].append(_method({"type": "audio", "least_snr_db": 8.0, "doubt_ends": 1.0, "least_odds": 0.0}))
        state, new["calibration"] = _calibration(arrays)
        moved |= nest("calibration", state)
    if old["phrase_check"]:
        moved |= nest(f"checks/{len(new['checks'])}", unnest("phrase_check", arrays))
        new["checks"].append(_method(old["phrase_check"]))
    if calibration:
        new["checks"].append(_method(_FIRST_WORD_VOICES))
    return moved, new


def calibration_digest(arrays: Arrays) -> str:
    """Of a format-1 system. It tells the bundled calibration from one that a user fitted."""
    return hashlib.sha256(arrays["calibration/impostors"].tobytes()).hexdigest()


def _calibration(arrays: Arrays) -> Contents:
    state, refit = unpack(REFIT.read_bytes())
    if refit["replaces"] == calibration_digest(arrays):
        return state, refit["calibration"]
    return {**unnest("calibration", arrays), "usual": arrays["usual"]}, _method(_FIRST_CALIBRATION)


def _voiceprint(arrays: Arrays, old: Description) -> Contents:
    parts, moved = unnest_list(arrays), {"conditions": arrays["conditions"]}
    if len(parts) > 1 and parts[-1].keys() == {"words", "edges", "means", "weights", "lengths", "cues", "takes"}:
        moved |= nest("checks/words", parts.pop())
    for index, part in enumerate(parts):
        moved |= nest(f"parts/{index}", part)
    return moved, {"kind": "voiceprint", "words": old["words"], "pronunciations": old["pronunciations"]}


_STEPS = (_from_format_1,)
