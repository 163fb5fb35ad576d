"""What a dispatcher starts on each node: `python -m tdsv.commands.run_task FILE`."""

import sys
from pathlib import Path

from tdsv.commands.shell import run
from tdsv.recipe.tasks import run_task

if __name__ == "__main__":
    run(lambda: run_task(Path(sys.argv[1])))
