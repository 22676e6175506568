"""The commands, the flags that each takes, and their help."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from absl import flags

from uvmt_jax.errors import UserError, nearest
from uvmt_jax.limits import MAX_BEAM


class Command(NamedTuple):
    summary: str
    flags: tuple[str, ...]
    required: tuple[str, ...] = ()
    takes_text: bool = False


class Arguments(NamedTuple):
    command: str
    flags: flags.FlagValues
    texts: list[str]
    overrides: dict[str, str]  # from --config.KEY=VALUE
    wants_help: bool = False


TEXT, MANY, SWITCH = flags.DEFINE_string, flags.DEFINE_multi_string, flags.DEFINE_bool
COUNT = functools.partial(flags.DEFINE_integer, lower_bound=1, upper_bound=MAX_BEAM)
FORMAT = functools.partial(flags.DEFINE_enum, enum_values=["text", "json"])
FLAGS: dict[str, tuple[Callable[..., Any], str]] = {
    "config": (TEXT, "A TOML file of settings. --config.SECTION.KEY=VALUE overrides any of them."),
    "workdir": (TEXT, "A folder, or gs://. Default: runs/ and the config's or the corpus's name."),
    "data": (MANY, "CSV, TSV, .xlsx, TMX, JSON Lines, or files as a.en,a.es. May be repeated."),
    "valid": (MANY, "Validation data, in the same forms. Default: held out of --data."),
    "test": (MANY, "Test data, in the same forms. Default: held out of --data."),
    "monolingual": (MANY, "Text in one language, to back-translate, as es:news.txt or news.es."),
    "languages": (MANY, "As en,es, where the files do not name them. Once, or once a corpus."),
    "columns": (MANY, "The column of each language, by heading or from 1. Once, or once a corpus."),
    "sheet": (MANY, "A workbook's sheet, by name or from 1. Once, or once a corpus."),
    "encoding": (TEXT, "The encoding of the files named here. Default: utf-8."),
    "init": (TEXT, "A run, a model or builtin, to fine-tune it or add a language; or none."),
    "distributed": (SWITCH, "Train on all the hosts of a TPU slice or a Slurm job."),
    "coordinator": (TEXT, "Elsewhere: HOST:PORT of the first host, with --hosts and --host."),
    "hosts": (flags.DEFINE_integer, "The number of hosts."),
    "host": (flags.DEFINE_integer, "This host's number, from 0."),
    "profile": (SWITCH, "Capture a JAX profile of a few steps in the run's folder."),
    "model": (TEXT, "A run folder, an exported model, or builtin: the default for translating."),
    "source": (TEXT, "The language to translate from."),
    "target": (TEXT, "The language to translate into."),
    "beam": (COUNT, "The beam's width; 1 is greedy. Default: the model's search.beam."),
    "nbest": (COUNT, "How many different translations to give for each line. Default: 1."),
    "pivot": (TEXT, "A language to go through, or none. Default: only where it is needed."),
    "baseline": (TEXT, "A second model, to compare with by paired bootstrap."),
    "glossary": (TEXT, "A table of terms, and the translation that each must get."),
    "format": (FORMAT, "text or json. Default: text."),
    "input": (TEXT, "A file to translate, line by line. Default: TEXT, or standard input."),
    "compact": (SWITCH, "Round the weights to a byte each, for a quarter of the size."),
    "output": (TEXT, "Where to write the result."),
}
CORPUS = ("languages", "columns", "sheet", "encoding")
RUN = ("config", "workdir", "data", "valid", "test", "monolingual", *CORPUS, "init")
HOSTS = ("distributed", "coordinator", "hosts", "host")
PAIR = ("model", "source", "target")
COMMANDS = {
    "train": Command(
        "Train a model, or resume its run. This is the default.", (*RUN, *HOSTS, "profile")
    ),
    "prepare": Command("Read, split and tokenise the data, and report on it.", RUN),
    "sweep": Command("Train and rank the trials of a config's [sweep] table.", RUN, ("config",)),
    "translate": Command(
        "Translate each TEXT, or each line of a file or of standard input.",
        (*PAIR, "beam", "nbest", "pivot", "glossary", "format", "input", "output", "encoding"),
        required=("source", "target"),
        takes_text=True,
    ),
    "evaluate": Command(
        "Score a model on its test data, or on --data.",
        ("model", "data", *CORPUS, "beam", "pivot", "baseline", "format"),
        required=("model",),
    ),
    "score": Command(
        "Give each pair of a corpus its log-probability.",
        (*PAIR, "data", *CORPUS, "format", "output"),
        required=("model", "data"),
    ),
    "plot": Command(
        "Draw a run's curves, or the attention heat map of a TEXT.",
        (*PAIR, "beam", "output"),
        required=("model", "output"),
        takes_text=True,
    ),
    "export": Command(
        "Copy a run's best weights into a small folder.",
        ("model", "output", "compact"),
        required=("model", "output"),
    ),
}


def parse(argv: Sequence[str]) -> Arguments:
    name, *rest = argv if argv and not argv[0].startswith("-") else ["train", *argv]
    if name not in COMMANDS:
        raise UserError(f"Unknown command {name!r}. {nearest(name, COMMANDS)}")
    command, values = COMMANDS[name], flags.FlagValues()
    end = rest.index("--") if "--" in rest else len(rest)
    if not argv or {"--help", "-h"} & set(rest[:end]):
        return Arguments(name, values, [], {}, wants_help=True)
    for flag in command.flags:
        define, text = FLAGS[flag]
        define(flag, None, help=text, flag_values=values, module_name=__name__)
    settings = [a for a in rest[:end] if a.startswith("--config.") and "config" in command.flags]
    try:
        texts = values(["uvmt", *(argument for argument in rest if argument not in settings)])[1:]
    except flags.UnrecognizedFlagError as error:
        hint = nearest(f"--{error.flagname}", [f"--{flag}" for flag in command.flags])
        raise UserError(f"uvmt {name} has no flag --{error.flagname}. {hint}") from None
    except flags.Error as error:
        raise UserError(str(error)) from None
    overrides = dict(map(_override, settings))
    if texts and not command.takes_text:
        raise UserError(f"uvmt {name} takes only flags, not {texts[0]!r}. A command comes first.")
    if missing := [f"--{flag}" for flag in command.required if not values[flag].value]:
        raise UserError(f"uvmt {name} needs {' and '.join(missing)}.")
    return Arguments(name, values, texts, overrides)


def usage(name: str | None) -> str:
    """The help of one command, or else of the program."""
    command = COMMANDS[name or "train"]
    lines = [
        f"usage: uvmt {name or '[COMMAND]'} [--flag=value ...]{' [TEXT ...]' * command.takes_text}",
        "",
    ]
    if name:
        lines += [command.summary, ""]
    else:
        lines += [f"  {other:<15}{summary}" for other, (summary, *_) in COMMANDS.items()]
        lines += ["", "Flags of train (for the others, run uvmt COMMAND --help):"]
    return "\n".join(lines + [f"  --{flag:<13}{FLAGS[flag][1]}" for flag in command.flags])


def _override(argument: str) -> tuple[str, str]:
    key, equals, value = argument.removeprefix("--config.").partition("=")
    if not equals:
        raise UserError(f"{argument} needs a value, as in {argument}=VALUE.")
    return key, value
