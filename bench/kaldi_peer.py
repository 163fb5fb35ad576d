"""Kaldi's side of the speed benchmark: its own programs, driven as its monophone recipe drives them."""

import re
import shutil
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from timing import best_of, once

from tdsv.corpus.archives import Archive, ArkWriter
from tdsv.files import write_lines
from tdsv.hmm.phones import PhoneModels
from tdsv.lexicon import Lexicon
from tdsv.methods import Words

_COMPILE = "compile-train-graphs tree final.mdl L.fst ark:text ark:graphs"
_ALIGN = (
    "gmm-align-compiled --transition-scale=1.0 --acoustic-scale=0.1 --self-loop-scale=0.1 --beam=10 --retry-beam=40"
)


def installed() -> bool:
    return bool(shutil.which("gmm-align-compiled"))


class Kaldi:
    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def run(self, command: str) -> str:
        done = subprocess.run(["bash", "-ec", command], cwd=self.directory, capture_output=True, text=True, check=True)
        return done.stderr

    def start_up(self) -> float:
        return best_of(lambda: self.run("compute-mfcc-feats scp:/dev/null ark:/dev/null || true"))

    def mfcc(self, paths: Sequence[Path]) -> tuple[float, int]:
        """Seconds, and the frames written."""
        write_lines(self.directory / "wav.scp", (f"u{number} {path}" for number, path in enumerate(paths)))
        command = "compute-mfcc-feats --dither=0 --sample-frequency=8000 scp:wav.scp ark,scp:mfcc.ark,mfcc.scp"
        seconds = best_of(lambda: self.run(command), 3) - self.start_up()
        return seconds, sum(map(len, Archive(self.directory / "mfcc.ark").values()))

    def set_up(self, models: PhoneModels, lexicon: Lexicon, data: Mapping[str, tuple[Words, np.ndarray]]) -> None:
        """The same phones, topology, lexicon with optional silence, and observations as ours."""
        phones = {phone: number for number, phone in enumerate(models.phones, 1)}
        words = {word: number for number, word in enumerate(lexicon, 1)}
        states = "".join(
            f"<State> {s} <PdfClass> {s} <Transition> {s} 0.75 <Transition> {s + 1} 0.25 </State> " for s in range(3)
        )
        listed = " ".join(map(str, phones.values()))
        write_lines(
            self.directory / "topo",
            [
                f"<Topology> <TopologyEntry> <ForPhones> {listed} </ForPhones>",
                f"{states}<State> 3 </State> </TopologyEntry> </Topology>",
            ],
        )
        arcs, free = ["0 1 0 0 0.693", "0 2 0 0 0.693", "2 1 1 0"], 3
        for word, way in ((word, way) for word, ways in lexicon.items() for way in ways):
            at, output = 1, words[word]
            for phone in way[:-1]:
                arcs.append(f"{at} {free} {phones[phone]} {output}")
                at, free, output = free, free + 1, 0
            arcs += [f"{at} {end} {phones[way[-1]]} {output} 0.693" for end in (1, 2)]
        write_lines(self.directory / "L.txt", [*arcs, "1"])
        self.run("fstcompile L.txt | fstarcsort --sort_type=olabel > L.fst")
        write_lines(
            self.directory / "text",
            (f"{key} {' '.join(str(words[w]) for w in said)}" for key, (said, _) in data.items()),
        )
        with ArkWriter(self.directory / "feats.ark") as writer:
            for key, (_, observations) in data.items():
                writer.write(key, observations)

    def train(self, dimensions: int, passes: Sequence[tuple[bool, int]]) -> tuple[float, float]:
        """Seconds and the emissions' log-likelihood. Each pass: whether it realigns, and the Gaussians after it."""
        script = [
            f"gmm-init-mono --train-feats=ark:feats.ark topo {dimensions} final.mdl tree",
            _COMPILE,
        ]
        for index, (realigns, gaussians) in enumerate(passes):
            if realigns:
                script.append(
                    f"{f'{_ALIGN} final.mdl' if index else 'align-equal-compiled'} ark:graphs ark:feats.ark ark:ali"
                )
            script += [
                "gmm-acc-stats-ali final.mdl ark:feats.ark ark:ali acc",
                f"gmm-est --mix-up={gaussians} --power=0.25 final.mdl acc final.mdl",
            ]
        logs: list[str] = []
        seconds = once(lambda: logs.append(self.run("\n".join(script))))
        return seconds, float(re.findall(r"avg like per frame \(Gaussian only\) = (\S+)", logs[0])[-1])

    def align(self) -> tuple[float, dict[str, np.ndarray]]:
        """Seconds, and each frame's phone."""
        command = f"{_COMPILE}; {_ALIGN} final.mdl ark:graphs ark:feats.ark ark:ali"
        seconds = best_of(lambda: self.run(command), 3) - 2 * self.start_up()
        self.run("ali-to-phones --per-frame final.mdl ark:ali ark:phones.ark")
        return seconds, {key: phones - 1 for key, phones in Archive(self.directory / "phones.ark").items()}
