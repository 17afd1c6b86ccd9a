"""`hsk push`: upload a saved or shipped model to the Hub."""

from argparse import Namespace

from hsk_hf.cli.flags import Command
from hsk_hf.cli.output import output_stream


def add_push(parser: Command) -> None:
    parser.add("model", "a classifier, a parser or a base: a folder, or a name in the package")
    parser.add("--hub-model-id ORG/NAME", "the repository, created if it is new", required=True)
    parser.add("--hub-private", "upload only to a private repository")
    parser.add("--revision NAME", "the branch, created if it is new (default: main)")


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
