"""`uvmt export`."""

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.runs.export import export


def main(arguments: Arguments) -> None:
    export(arguments.flags.model, arguments.flags.output, bool(arguments.flags.compact))
