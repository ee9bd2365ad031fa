"""The `bayeslogit` command. Nothing heavy is imported until the arguments have been read."""

import gc
import io
import os
import re
import signal
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence
from contextlib import suppress

from bayeslogit.cli.arguments import parse
from bayeslogit.errors import BayesLogitError, BayesLogitWarning
from bayeslogit.io.atomic import NO_ROOM, no_room

FAILED, USER_ERROR, INTERRUPTED, PIPE_CLOSED = 1, 2, 130, 141
_BOTH_SPELLINGS = re.compile(r"\b\w+= \((--[\w-]+)\)")  # as in: event= (--event)
_KEYWORD = re.compile(  # as in: trials=, or sampler='hmc'
    r"(?<!\S)(event|link|family|levels|strata|trials|(?:sampling_|power_)?weights|cluster|offset|"
    r"sd_prior|correlation_prior|sampler|draws|proposals|groups|leave_out|exposure|design|per|new)="
    r"""(?:['"](\w+)['"]|(?=[ .,:]|$))"""
)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command with `argv`, by default the process's own, and return its exit status."""
    if argv is None:
        _own_process()
    try:
        status = _run(parse(sys.argv[1:] if argv is None else argv))
        sys.stdout.flush()
    except BrokenPipeError:
        _drop_output()
        return PIPE_CLOSED
    except KeyboardInterrupt:
        _say("interrupted")
        if argv is None:
            os._exit(INTERRUPTED)  # files are cleaned up by now, so do not wait for busy threads
        return INTERRUPTED
    except (BayesLogitError, OSError) as error:
        try:
            sys.stdout.flush()
        except OSError:
            _drop_output()
        return _say(f"error: {_explained(error)}", USER_ERROR)
    except MemoryError:
        advice = "Use fewer draws, or give a folder of Parquet files, which is read in parts."
        return _say(f"error: Out of memory. {advice}", USER_ERROR)
    except Exception as error:
        if sys.flags.dev_mode:
            raise
        return _say(f"bug: {error!r}. Set PYTHONDEVMODE=1 for a traceback to report.", FAILED)
    finally:
        if argv is None:
            gc.freeze()  # or Python searches all that was imported for garbage as it exits
    return status


def _run(args: Namespace) -> int:
    from bayeslogit.cli import commands

    said = set()

    def show(message: Warning | str, *_: object, **__: object) -> None:
        if str(message) not in said:
            said.add(str(message))
            _say(f"warning: {message}")

    with warnings.catch_warnings():
        warnings.simplefilter("always", BayesLogitWarning)
        warnings.showwarning = show
        status: int = getattr(commands, args.command)(args)
    return status


def _explained(error: Exception) -> str:
    """The error's message, with the command's options in place of Python's keywords."""
    if isinstance(error, OSError) and error.errno in NO_ROOM:  # files have their own message
        return f"Cannot write to standard output: {no_room(error.errno)}."
    message = _BOTH_SPELLINGS.sub(r"\1", str(error))
    return _KEYWORD.sub(lambda m: f"--{m[1].replace('_', '-')} {m[2] or ''}".strip(), message)


def _drop_output() -> None:
    """Python flushes standard output as it exits, which would fail again."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _own_process() -> None:
    """Settings that suit the command, but not a program that calls `main`."""
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    for ending in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(ending) is signal.SIG_DFL:  # nohup keeps its say
            signal.signal(ending, signal.default_int_handler)  # clean up as for Ctrl-C
    for stream, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, stream) is None:  # closed: warnings would otherwise join the results
            setattr(sys, stream, open(os.devnull, mode))  # noqa: SIM115
    if isinstance(sys.stdout, io.TextIOWrapper):
        if isinstance(sys.stdout.buffer, io.RawIOBase):  # python -u drops the rest of a short write
            sys.stdout = open(sys.stdout.fileno(), "w", 1, sys.stdout.encoding, closefd=False)  # noqa: SIM115
        sys.stdout.reconfigure(errors="backslashreplace")


def _say(message: str, status: int = 0) -> int:
    with suppress(OSError):  # nobody listens, and the status must still tell
        print("bayeslogit:", *(line.strip() for line in message.splitlines()), file=sys.stderr)
    return status
