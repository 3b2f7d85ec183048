"""The program's entry: parse, run one command, and turn a mistake into one line and an exit status."""

import errno
import os
import sys
import threading
import traceback
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from bidhall.cli.parser import build_parser
from bidhall.protocols.errors import BidhallError, InputError
from bidhall.storage import home

DONE, NOT_DONE, BAD_INPUT = 0, 1, 2


def program() -> NoReturn:
    """Run a command and exit, without waiting for a plain function that was cancelled and is still running."""
    status = main()
    for thread in threading.enumerate():
        if thread is not threading.current_thread():
            thread.join(0.2)
            if thread.is_alive():
                sys.stdout.flush()
                os._exit(status)
    sys.exit(status)


def main(argv: Sequence[str] | None = None) -> int:
    parser = build_parser()
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return BAD_INPUT

    from bidhall.cli import terminal

    terminal.prepare()
    os.environ["BIDHALL_HOME"] = str(home())  # Spelt out, since `resume` or a tool may change folder.
    module, _, function = arguments.handler.partition(":")  # Imported late, so that --help is instant.
    try:
        succeeded = getattr(import_module(f"bidhall.cli.{module}"), function)(arguments)
        sys.stdout.flush()
    except BidhallError as error:
        terminal.note(f"bidhall: {error}")
        return BAD_INPUT if isinstance(error, InputError) else NOT_DONE
    except KeyboardInterrupt:
        return NOT_DONE
    except OSError as error:
        if not _is_closed_pipe(error):
            raise
        # The output was piped into something like `head`, which has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return DONE
    return DONE if succeeded else NOT_DONE


def _is_closed_pipe(error: OSError) -> bool:
    """Windows reports a closed pipe as EINVAL, which has other causes too. So it must have come from output."""
    if error.errno != errno.EINVAL:
        return isinstance(error, BrokenPipeError)
    try:
        sys.stdout.flush()
    except OSError:
        return True
    frames = traceback.walk_tb(error.__traceback__)  # A long text is not buffered, so none is left to flush.
    return any(frame.f_globals["__name__"] == "bidhall.cli.terminal" for frame, _ in frames)
