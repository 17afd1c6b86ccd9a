"""`hsk push`: upload a saved or shipped model to the Hub."""

from argparse import Namespace

from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import output_stream


def add_push(parser: Command) -> None:
    help = "a classifier, a parser or a base: a folder, or the name of one in the package"
    parser.add_argument("model", metavar="MODEL", help=help)
    help = "the repository, which is created if it is new"
    parser.add_argument("--hub-model-id", required=True, metavar="ORG/NAME", help=help)
    help = "upload only to a private repository"
    parser.add_argument("--hub-private", action="store_true", help=help)
    parser.add_argument("--revision", metavar="NAME", help="the branch (default: main)")


def run_push(arguments: Namespace) -> None:
    """Upload a model to the Hugging Face Hub, with its card."""
    from hsk_hf.saving.hub import push
    from hsk_hf.saving.writing import write_whole

    repository = arguments.hub_model_id
    commit = push(
        lambda folder: write_whole(arguments.model, folder, repository.rpartition("/")[2]),
        repository,
        arguments.hub_private,
        revision=arguments.revision,
    )
    with output_stream(None) as stream:
        print(f"Uploaded to {commit.commit_url}", file=stream)
