"""Which trials the headline figures cover, and the subsets that are measured beside them."""

from dataclasses import dataclass

import numpy as np

from tdsv.errors import InputError
from tdsv.evaluation.key import TAGS, UNKNOWN, Key

TITLES = {
    "type=impostor": "Impostor",
    "type=wrong-phrase": "Wrong phrase",
    "type=impostor-wrong-phrase": "Impostor, wrong phrase",
    "type=any": "Any nontarget",
    "gender=m": "Male",
    "gender=f": "Female",
    "phones=same": "Same phone",
    "phones=different": "Different phone",
    "unit=call": "Whole call",
}


@dataclass(frozen=True)
class Split:
    tag: str
    value: str
    mask: np.ndarray  # over the rows of the key
    borrowed: str = ""  # "targets" or "nontargets", if none has this value and all the headline's stand in

    @property
    def name(self) -> str:
        return f"{self.tag}={self.value}"

    @property
    def title(self) -> str:
        return TITLES.get(self.name, self.value)


@dataclass(frozen=True)
class Plan:
    headline: np.ndarray
    unit: str
    has_impostors: bool  # if not, the headline's nontargets say the wrong phrase
    splits: list[Split]


def plan(key: Key) -> Plan:
    def has_both_classes(mask: np.ndarray) -> bool:
        return bool((mask & key.is_target).any() and (mask & ~key.is_target).any())

    def main_trials(unit: str) -> np.ndarray:
        trials = key.tags["unit"].equals(unit)
        return trials & key.right_phrase if has_both_classes(trials & key.right_phrase) else trials

    unit = next((unit for unit in TAGS["unit"] if has_both_classes(main_trials(unit))), None)
    if unit is None:
        raise InputError(key.path, "neither the phrase trials nor the call trials have both targets and nontargets")
    pool, headline = key.tags["unit"].equals(unit), main_trials(unit)
    classes = {"targets": headline & key.is_target, "nontargets": headline & ~key.is_target}

    def split(tag: str, value: str, mask: np.ndarray) -> Split:
        if has_both_classes(mask):
            return Split(tag, value, mask)
        lacking = "nontargets" if key.is_target[mask].any() else "targets"
        return Split(tag, value, mask | classes[lacking], lacking)

    splits = []
    types = {value: pool & key.tags["type"].equals(value) for value in TAGS["type"] if value != "target"}
    types = {value: mask for value, mask in types.items() if mask.any()}
    if len(types) > 1:
        splits += [Split("type", value, mask | classes["targets"]) for value, mask in types.items()]
        splits.append(Split("type", "any", pool))
    for tag in ("gender", "phones", "condition"):
        for value in key.tags[tag].names:
            mask = pool & key.tags[tag].equals(value)
            if tag != "condition" or (mask & classes["nontargets"]).any():
                mask &= headline
            can_be_measured = has_both_classes(mask) if tag == "gender" else mask.any()
            if value != UNKNOWN and can_be_measured:
                splits.append(split(tag, value, mask))
    calls = main_trials("call")
    if unit == "phrase" and has_both_classes(calls):
        splits.append(Split("unit", "call", calls))
    return Plan(headline, unit, bool((classes["nontargets"] & key.right_phrase).any()), splits)
