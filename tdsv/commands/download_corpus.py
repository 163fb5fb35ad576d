"""Fetch a public corpus at its pinned commit, and print the directory to give as --corpus-dir."""

from pathlib import Path

from tdsv.commands.shell import Parser, run_step
from tdsv.errors import TdsvError


def main() -> None:
    parser = Parser(prog="local/download_corpus.sh", description=__doc__)
    parser.add_argument("--config", type=Path, metavar="FILE", help="YAML laid over conf/, such as another `url`")
    parser.add_argument("corpus", metavar="CORPUS", help="such as wuw, dspspeech, fsdd or an4")
    parser.add_argument("directory", type=Path, nargs="?", metavar="DIR", help="default: the recipe's downloads/")
    arguments = parser.parse_args()

    from tdsv.corpus.download import Repository, download
    from tdsv.recipe.config import load_config
    from tdsv.recipe.home import recipe_home

    public = {name: each for name, each in load_config(arguments.config).corpora.items() if "url" in each}
    if not (options := public.get(arguments.corpus)):
        raise TdsvError(f"'{arguments.corpus}' cannot be downloaded; these can: {', '.join(public)}")
    repository = Repository(url=str(options["url"]), commit=str(options["commit"]))
    print(download(repository, arguments.directory or recipe_home() / "downloads"))


if __name__ == "__main__":
    run_step(main)
