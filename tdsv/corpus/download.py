"""Fetching a corpus from its git repository, at a pinned commit."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from tdsv.corpus.description import Options, Request
from tdsv.errors import TdsvError


class Repository(Options):
    """The options of a corpus that can be downloaded."""

    url: str
    commit: str


def corpus_root(request: Request, repository: Repository, holding: str) -> Path:
    """--corpus-dir if it was given, else the download; either way, a directory with the path `holding` in it."""
    root = request.root(holding) if request.corpus_dir else download(repository, request.download_dir)
    if not (root / holding).exists():
        raise TdsvError(f"{root} has no {holding}; --corpus-dir should be a copy of {repository.url}")
    return root


def download(repository: Repository, download_dir: Path) -> Path:
    """The commit's files, fetched unless `download_dir` already has them."""
    url, commit = repository.url, repository.commit
    target = download_dir.resolve() / f"{Path(url).name.removesuffix('.git')}-{commit}"
    if target.is_dir():
        return target
    print(f"downloading {url} at {commit} into {target}", file=sys.stderr)
    scratch = target.with_name(f".{os.getpid()}.{target.name}")
    try:
        # A server cannot be asked for an abbreviated commit, so take the history without its files first.
        _git(url, "clone", "--filter=blob:none", "--no-checkout", "--", url, str(scratch))
        _git(url, "-C", str(scratch), "-c", "core.autocrlf=false", "checkout", "--detach", f"{commit}^{{commit}}")
        shutil.rmtree(scratch / ".git")
        if not target.is_dir():  # another run may have finished first
            scratch.rename(target)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
    return target


def _git(url: str, *arguments: str) -> None:
    remedy = "or get the corpus yourself and pass --corpus-dir"
    if not shutil.which("git"):
        raise TdsvError(f"downloading {url} needs git; install it, {remedy}")
    environment = os.environ | {"GIT_TERMINAL_PROMPT": "0"}
    result = subprocess.run(["git", *arguments], env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        lines = result.stderr.strip().splitlines() or ["no message"]
        said = next((line for line in lines if line.startswith(("fatal", "error"))), lines[-1])
        raise TdsvError(f"could not download {url} ({said}); check the network, `url` and `commit`, {remedy}")
