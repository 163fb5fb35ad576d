"""The optional dependencies of pyproject.toml, and what to tell a user who lacks them."""

import shlex
import sys
from importlib.util import find_spec
from pathlib import Path

from tdsv.errors import TdsvError

MODULES = {
    "languages": ("espeakng_loader",),
    "neural": ("huggingface_hub",),
    "onnx": ("kaldi_native_fbank", "onnxruntime"),
    "recipe": (
        "espeakng_loader",
        "jinja2",
        "kaldi_native_io",
        "kaldiio",
        "lhotse",
        "matplotlib",
        "submitit",
        "torch",
        "tqdm",
        "urllib3",
        "yaml",
    ),
    "postgres": ("psycopg",),
    "encryption": ("cryptography",),
    "server": ("fastapi", "httptools", "prometheus_client", "python_multipart", "uvicorn", "uvloop", "websockets"),
    "hmmlearn": ("hmmlearn",),
}


def require(extra: str, *modules: str) -> None:
    """Stop unless `modules` of the extra are installed; if none are named, all of them. Nothing is imported."""
    for module in modules or MODULES[extra]:
        if find_spec(module) is None:
            raise TdsvError(f"this needs tdsv's `{extra}` extra, for {module}; install it with: {_command(extra)}")


def _command(extra: str) -> str:
    parent = Path(__file__).parents[1]
    in_checkout = (parent / "requirements.lock").exists()
    # No index has tdsv, but pip adds an extra to the copy that this interpreter has without looking for one.
    target = ["--editable", f"{parent}[{extra}]"] if in_checkout else [f"tdsv[{extra}]"]
    return shlex.join([sys.executable, "-m", "pip", "install", *target])
