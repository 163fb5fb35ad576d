"""`tdsv demo`: enrol and verify the synthetic voices that come with the package."""

import shlex
import shutil
import tempfile
from pathlib import Path

import tdsv
from tdsv.errors import TdsvError
from tdsv.recipe.home import require_empty

RECORDINGS = Path(__file__).parents[1] / "demo_recordings"  # made by local/make_demo_recordings.py
SPEAKER, PHRASE, STORE = "ann", "operator wildfire voyager", "voices.db"
CALLS = (  # the recording, what it holds, and the right decision
    ("owner.wav", f"{SPEAKER} says the phrase", "accept"),
    ("impostor.wav", "an impostor says the phrase", "reject"),
    ("wrong-words.wav", f"{SPEAKER} says other words", "reject"),
)


def run_demo(directory: Path | None = None) -> int:
    """The recordings and the store are left in `directory`, if one is given."""
    if directory is None:
        with tempfile.TemporaryDirectory() as scratch:
            _enrol_and_verify(RECORDINGS, Path(scratch) / STORE)
        print("To keep the recordings and the store, and go on by yourself, run: tdsv demo DIR")
        return 0

    require_empty(directory)
    directory.mkdir(parents=True, exist_ok=True)
    for recording in RECORDINGS.glob("*.wav"):
        shutil.copyfile(recording, directory / recording.name)
    _enrol_and_verify(directory, directory / STORE)
    command = shlex.join(["tdsv", "verify", str(directory / STORE), SPEAKER, str(directory / "owner-again.wav")])
    print(f"One of {SPEAKER}'s calls is left for you to try: {command}")
    return 0


def _enrol_and_verify(recordings: Path, store: Path) -> None:
    print("These voices are synthetic (espeak-ng): they show how tdsv is used, not how accurate it is.")
    takes = sorted(recordings.glob("enrol-*.wav"))
    print(f'Enrolling {SPEAKER} from {len(takes)} takes of "{PHRASE}". A first run compiles code, and is slower.')
    voices = tdsv.Voices(store)
    voices.enrol(SPEAKER, takes, PHRASE)
    for name, content, expected in CALLS:
        result = voices.verify(SPEAKER, recordings / name)
        print(f"  {content:<28} {result.decision}: {result.reason}")
        if result.decision != expected:
            raise TdsvError(f"the demo went wrong: {name} got '{result.decision}', and should get '{expected}'")
