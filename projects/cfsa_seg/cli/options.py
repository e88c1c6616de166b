"""Options that several commands share."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from ..code_lists import parse_code_map, parse_codes
from ..errors import InputError

if TYPE_CHECKING:
    from ..io import ReadOptions

Parsed = TypeVar('Parsed')


def add_read_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('reading files')
    group.add_argument(
        '--units', help='m, cm, mm, ft or us-ft, whatever the file says (default: its own, or m)'
    )
    group.add_argument('--z-units', metavar='UNITS', help='the unit of heights, if it is another')
    group.add_argument(
        '--columns',
        metavar='NAMES',
        help='the columns of a table that does not name them, such as x,y,z,_,label (_ skips one)',
    )


def read_options(args: argparse.Namespace) -> ReadOptions:
    from ..io import ReadOptions

    return ReadOptions(units=args.units, columns=args.columns, z_units=args.z_units)


def add_import_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--import',
        dest='imports',
        action='append',
        default=[],
        metavar='MODULE',
        help='a module that registers parts of the model; can be repeated',
    )


def add_overwrite_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '--overwrite',
        action='store_true',
        help='also replace files that cfsa-seg did not write, or that were changed since',
    )


def add_places(parser: argparse.ArgumentParser, output: str, metavar: str = 'OUTPUT') -> None:
    """Inputs and an output that may be URLs, which stay text until `locate` reads them."""
    parser.add_argument('inputs', nargs='+', metavar='INPUT', help='files, folders or their URLs')
    parser.add_argument('-o', '--output', required=True, metavar=metavar, help=output)
    parser.add_argument(
        '--scheduler',
        metavar='ADDRESS',
        help='a Dask scheduler, such as tcp://host:8786, whose workers take the files',
    )


def add_class_options(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group('classes (each option can be repeated)')
    group.add_argument(
        '--merge',
        type=code_list,
        action='append',
        default=[],
        metavar='3,4,5',
        help='treat these codes as one class, which takes the first of them',
    )
    group.add_argument(
        '--ignore',
        type=code_ranges,
        action='extend',
        default=[],
        metavar='0,7',
        help='leave out the points whose true class has one of these codes',
    )
    group.add_argument(
        '--name',
        type=_named_code,
        action='append',
        default=[],
        metavar='14=wire',
        help='name a class (default: its ASPRS name, in a LAS file)',
    )


def _argument_type(parse: Callable[[str], Parsed]) -> Callable[[str], Parsed]:
    """argparse shows the message of its own kind of error alone."""

    def checked(text: str) -> Parsed:
        try:
            return parse(text)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return checked


code_ranges, code_map = _argument_type(parse_codes), _argument_type(parse_code_map)


def code_list(text: str) -> list[int]:
    """An argparse type for class codes whose order matters, with commas between them."""
    try:
        return [int(code) for code in text.split(',')]
    except ValueError:
        raise argparse.ArgumentTypeError(f'expected codes like 3,4,5, not {text!r}') from None


def positive(kind: Callable[[str], float]) -> Callable[[str], float]:
    """An argparse type for a finite int or float above zero."""

    def number(text: str) -> float:
        if not 0 < (value := kind(text)) < float('inf'):
            raise argparse.ArgumentTypeError(f'expected a number above 0, not {text!r}')
        return value

    return number


def _named_code(text: str) -> tuple[int, str]:
    code, _, name = text.partition('=')
    if not (code.removeprefix('-').isdecimal() and name):
        raise argparse.ArgumentTypeError(f'expected a code and a name like 14=wire, not {text!r}')
    return int(code), name
