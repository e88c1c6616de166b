"""The `cfsa-seg` command.

A subcommand is a module with a docstring, `add_arguments(parser)` and `run(args) -> int`. It
imports NumPy and anything heavier inside its functions, so that `--help` is instant.
"""

import argparse
import glob
import io
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NoReturn

from .. import __version__
from ..errors import InputError
from ..process import tune_process
from ..urls import refuse_url_as_path, without_secrets
from . import demo, export, generate, info, lines, plot, predict, scaffold, score, train

COMMANDS = (predict, lines, train, score, plot, info, export, generate, scaffold, demo)


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    if argv is None and sys.platform == 'win32':  # Its shells leave wildcards to the program.
        argv = [match for word in sys.argv[1:] for match in _matches(word)]
    try:
        args = _parser().parse_args(argv)
    except SystemExit as stop:  # After the help, or a usage error.
        return int(stop.code or 0)
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Pipes on Windows cannot encode every file name.
        sys.stdout.reconfigure(errors='backslashreplace')
    return exit_code_of(lambda: _run(args))


def _run(args: argparse.Namespace) -> int:
    for given in vars(args).values():
        for value in given if isinstance(given, list) else [given]:
            if isinstance(value, Path):
                refuse_url_as_path(value)
    return args.run(args)


def exit_code_of(action: Callable[[], int]) -> int:
    """Run `action`. A fault that the user can mend gives one line and 1; Ctrl-C gives 130."""
    try:
        return action()
    except (InputError, OSError) as error:
        report_error(error)
        return 1
    except KeyboardInterrupt:
        print('cfsa-seg: interrupted', file=sys.stderr)
        return 130


def report_error(error: Exception | str) -> None:
    print('cfsa-seg: error:', *str(error).splitlines(), file=sys.stderr)


def _matches(word: str) -> list[str]:
    """The files that * and ? match. Brackets are part of a name."""
    is_pattern = '*' in word or '?' in word
    found = sorted(glob.glob(word.replace('[', '[[]'))) if is_pattern else []
    return found or [word]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(without_secrets(message))  # It quotes what it did not expect.


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog='cfsa-seg', description='Semantic segmentation of large point clouds.')
    parser.add_argument('--version', action='version', version=f'cfsa-seg {__version__}')
    subparsers = parser.add_subparsers(title='commands', metavar='COMMAND', required=True)
    for command in COMMANDS:
        description = command.__doc__ or ''
        subparser = subparsers.add_parser(
            command.__name__.rpartition('.')[2],
            help=description.partition('\n')[0],
            description=description,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser
