"""What attempts leave behind: failures, lockouts, prompts, fingerprints and adaptation."""

import math
import secrets
from dataclasses import dataclass, replace

from tdsv.checks import replay
from tdsv.errors import TdsvError
from tdsv.service import fingerprints
from tdsv.service.claims import DIGITS
from tdsv.service.decisions import Decision, Policy
from tdsv.service.judging import Attempt
from tdsv.service.speakers import Speaker
from tdsv.service.store import Transaction, audit
from tdsv.system import Voiceprint

ENROLMENT_CHANGED = Decision("retry", "the speaker was enrolled afresh during the attempt", code="enrolment_changed")
REMEMBERED_CALLS = 50
MOST_ADAPTATIONS = 8
_UNANSWERED_PROMPTS_A_FAILURE = 10  # or a caller could hang up until the prompt suits a recording


@dataclass(frozen=True)
class Judged:
    """An attempt whose decision nobody may be told until it is recorded."""

    speaker: Speaker  # as they were when it began
    decision: Decision
    recording: replay.Probe | None = None  # none if the phrase was not found
    adapt_to: Attempt | None = None


def record(store: Transaction, judged: Judged, policy: Policy, event: str) -> Decision:
    """The final decision. Lockouts and replays are settled here, so that parallel calls dodge neither."""
    speaker = store.speaker(judged.speaker.name)
    decision = _settle(store, speaker, judged, policy)
    audit.log(store, event, speaker.id, decision)
    if decision.adapted:
        audit.log(store, "adapt", speaker.id)
    return decision


def _settle(store: Transaction, speaker: Speaker, judged: Judged, policy: Policy) -> Decision:
    if speaker.enrolled_at != judged.speaker.enrolled_at:
        return replace(ENROLMENT_CHANGED, speaker=speaker.name)
    if speaker.locked:
        return locked_out(speaker, store.now)

    decision = judged.decision
    if judged.recording is not None:
        takes, calls = store.blobs(speaker, "take_fingerprints", "call_fingerprints")
        if source := _replayed(judged.recording, takes, calls if policy.refuse_replayed_calls else b""):
            decision = Decision("reject", f"a replay of {source}", speaker=speaker.name, code="replay")
    if decision.decision == "retry" or decision.code == "locked_out":
        return decision

    if decision:
        decision = replace(decision, adapted=_accept(store, speaker, judged, calls))
    else:
        speaker.unanswered_prompts = max(speaker.unanswered_prompts - 1, 0)
        _count_failure(store, speaker, policy)
    store.update(speaker)
    return decision


def locked_out(speaker: Speaker, now: float) -> Decision:
    minutes = math.ceil((speaker.locked_until - now) / 60)
    reason = f"locked out for {minutes} min after {speaker.failures} failed attempts"
    return Decision("reject", reason, speaker=speaker.name, code="locked_out")


def issue_prompt(store: Transaction, name: str, policy: Policy) -> str:
    """For the speaker's next attempt that has no ticket."""
    speaker = store.speaker(name)
    if speaker.text:
        cause = f"{speaker.name!r} has a pass-phrase; only a speaker enrolled as prompted is given prompts"
        raise TdsvError(cause, code="not_prompted")
    speaker.prompt, speaker.prompt_expires = fresh_digits(policy), store.now + policy.prompt_seconds
    count_unanswered(store, speaker, policy)
    return speaker.prompt


def fresh_digits(policy: Policy) -> str:
    return "".join(secrets.SystemRandom().sample(DIGITS, policy.prompt_digits))


def count_unanswered(store: Transaction, speaker: Speaker, policy: Policy) -> None:
    """A prompt or a ticket is unanswered from the start, until an accept or a rejection takes it off the count."""
    speaker.unanswered_prompts += 1
    if speaker.unanswered_prompts > _UNANSWERED_PROMPTS_A_FAILURE:
        speaker.unanswered_prompts = 1
        _count_failure(store, speaker, policy)
        audit.log(store, "unanswered", speaker.id)
    store.update(speaker)


def use_prompt(store: Transaction, name: str) -> str | None:
    """The speaker's prompt, if it is still good. No other attempt will get it."""
    speaker = store.speaker(name)
    store.update(replace(speaker, prompt=None))
    return speaker.prompt if store.now <= speaker.prompt_expires else None


def undo_adaptation(store: Transaction, name: str) -> None:
    speaker = store.speaker(name)
    if speaker.adaptations:
        takes = fingerprints.unpack(store.blob(speaker, "take_fingerprints"))
        store.put_blob(speaker, "take_fingerprints", fingerprints.pack(takes[: -speaker.adaptations]))
        store.put_blob(speaker, "voiceprint", store.blob(speaker, "unadapted_voiceprint"))
        store.put_blob(speaker, "unadapted_voiceprint", b"")
        store.update(replace(speaker, adaptations=0))
        audit.log(store, "unadapt", speaker.id)


def unlock(store: Transaction, name: str) -> None:
    speaker = store.speaker(name)
    store.update(replace(speaker, failures=0, locked_until=0, unanswered_prompts=0))
    audit.log(store, "unlock", speaker.id)
    try:
        store.blob(speaker, "call_fingerprints")
    except TdsvError:  # they are written without waiting for the disk, so a power cut can spoil them
        store.put_blob(speaker, "call_fingerprints", b"")


def _replayed(recording: replay.Probe, packed_takes: bytes, packed_calls: bytes) -> str | None:
    takes, calls = fingerprints.unpack(packed_takes), fingerprints.unpack(packed_calls)
    if not recording.matches(takes + calls):
        return None
    return "a recording that was enrolled" if recording.matches(takes) else "a call that was accepted"


def _accept(store: Transaction, speaker: Speaker, judged: Judged, packed_calls: bytes) -> bool:
    """Whether the voiceprint was adapted."""
    assert judged.recording is not None
    speaker.accepts += 1
    speaker.last_used_at = speaker.unused_since = store.now
    speaker.failures = speaker.unanswered_prompts = 0
    calls = [*fingerprints.unpack(packed_calls), judged.recording.fingerprint]
    store.put_blob(speaker, "call_fingerprints", fingerprints.pack_over(packed_calls, calls[-REMEMBERED_CALLS:]))
    if judged.adapt_to is None or speaker.adaptations >= MOST_ADAPTATIONS:
        return False

    voiceprint = store.blob(speaker, "voiceprint")
    if not speaker.adaptations:
        store.put_blob(speaker, "unadapted_voiceprint", voiceprint)
    adapted = judged.adapt_to.system.adapt(Voiceprint.from_bytes(voiceprint), judged.adapt_to.probe)
    store.put_blob(speaker, "voiceprint", adapted.to_bytes())
    takes = [*fingerprints.unpack(store.blob(speaker, "take_fingerprints")), judged.recording.fingerprint]
    store.put_blob(speaker, "take_fingerprints", fingerprints.pack(takes))
    speaker.adaptations += 1
    return True


def _count_failure(store: Transaction, speaker: Speaker, policy: Policy) -> None:
    speaker.failures += 1
    if seconds := policy.lockout(speaker.failures):
        speaker.locked_until, speaker.locked = store.now + seconds, True
