"""`uvmt plot`."""

from uvmt_jax.cli.flags import Arguments
from uvmt_jax.errors import UserError
from uvmt_jax.runs.metrics import METRICS, read_metrics
from uvmt_jax.runs.model import model_place
from uvmt_jax.runs.plots import plot_attention, plot_curves
from uvmt_jax.storage.places import local_path
from uvmt_jax.translation.translator import Translator


def main(arguments: Arguments) -> None:
    given, output = arguments.flags, local_path(arguments.flags.output)
    if given.source and given.target and arguments.texts:
        translator = Translator.load(given.model, store_programs=True)
        text = " ".join(arguments.texts)
        plot_attention(*translator.align(text, given.source, given.target, given.beam), output)
    elif given.source or given.target or given.beam or arguments.texts:
        raise UserError("A heat map needs --source, --target and a TEXT.")
    else:
        with model_place(given.model).readable(METRICS) as folder:
            records = read_metrics(folder)
        if not records:
            raise UserError(
                f"{given.model} has no {METRICS} to draw curves from. Give a run folder."
            )
        plot_curves(records, output)
