"""Doing once, on synthetic recordings, whatever makes a first call slow: loading weights and compiling kernels."""

import heapq
from contextlib import suppress
from pathlib import Path

from tdsv.checks import replay
from tdsv.errors import TdsvError, Unscorable
from tdsv.grouping import grouped
from tdsv.hmm.phones import Grammar
from tdsv.service.claims import DIGITS, digits_claim, phrase_claims
from tdsv.service.decisions import Policy
from tdsv.service.judging import Attempt
from tdsv.service.models import Models
from tdsv.service.peers import MOST_PHRASES
from tdsv.service.recordings import samples_of
from tdsv.service.store import Store
from tdsv.service.stream import Stream
from tdsv.service.takes import check_take, faults_between
from tdsv.system import System

_RECORDINGS, _PHRASE = Path(__file__).parents[1] / "demo_recordings", "operator wildfire voyager"


def warm(system: System) -> None:
    Stream(len, bool, "pcm16", Policy()).listen(bytes(320))
    claim = _claim(system)
    recordings = [samples_of(path, None, None) for path in sorted(_RECORDINGS.glob("enrol-*.wav"))]
    *takes, call = (Attempt(system, samples, claim) for samples in recordings)
    with suppress(Unscorable):  # a model for another language may make nothing of them
        voiceprint = system.enrol([take.probe for take in takes])
        call.holds_phrase(voiceprint)
        call.anyone_spoke()
        (scored,) = call.scores([voiceprint])
        replay.Probe(call.phrase).matches([replay.fingerprint(takes[0].phrase)])
        system.adapt(voiceprint, call.probe)
        faults_between(takes)
        call.decide("", voiceprint, scored, 0)
        check_take(call)


def warm_peers(store: Store, models: Models) -> None:
    """Of the commonest phrases. A damaged speaker is left for their own call to report."""
    with suppress(TdsvError):
        with store.transaction() as opened:
            groups = grouped(opened.speakers(), lambda speaker: (speaker.model, speaker.text)).values()
            firsts = [group[0] for group in heapq.nlargest(MOST_PHRASES, groups, key=len)]
            phrases = [models.phrases.of(opened, models.stored(opened, each.model), each) for each in firsts]
        for phrase in filter(None, phrases):
            phrase.warm()


def _claim(system: System) -> Grammar:
    try:
        digits_claim(system, DIGITS)
        claim = phrase_claims(system, _PHRASE)[0]
        system.segmenter.decoder(claim)
    except TdsvError:
        return system.segmenter.claim(tuple(system.segmenter.lexicon)[:2])
    return claim
