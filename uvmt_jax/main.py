"""`python -m uvmt_jax.main`, also installed as `uvmt`."""

import gc
import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from uvmt_jax.cli import signals
from uvmt_jax.cli.flags import parse, usage
from uvmt_jax.errors import Stopped, UserError
from uvmt_jax.process import tune_process


def run(argv: Sequence[str]) -> int:
    """Carry out a command line, and return its exit status."""
    try:
        arguments = parse(argv)
        if arguments.wants_help:
            print(usage(arguments.command if argv and argv[0] == arguments.command else None))
            return 0
        with signals.handled_by(signals.stop_at_once):
            tune_process()
            importlib.import_module(f"uvmt_jax.cli.{arguments.command}").main(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # the reader has all that it wants, as with `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except UserError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        print(f"error: {place}{error.strerror or error}", file=sys.stderr)
        return 1
    except Stopped as stopped:
        print(stopped, file=sys.stderr)
        return signals.STATUS[stopped.signal]
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        return 130
    return 0


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # whatever the locale: results are data
    logging.getLogger("uvmt_jax").addHandler(logging.StreamHandler())
    logging.getLogger("uvmt_jax").propagate = False
    logging.getLogger("absl").setLevel(logging.CRITICAL)  # Orbax's errors reach us as exceptions
    status = run(sys.argv[1:])
    gc.freeze()  # or Python would look through all of JAX for garbage, on its way out
    sys.exit(status)


if __name__ == "__main__":
    main()
