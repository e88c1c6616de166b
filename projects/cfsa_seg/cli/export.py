"""Convert a training checkpoint to a model file for `predict`."""

import argparse
from pathlib import Path

from ..errors import InputError
from .options import add_overwrite_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path, help='a .pth file that training saved')
    parser.add_argument('-o', '--output', type=Path, required=True, help='the .safetensors file')
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from ..model import export
    from ..outputs import Guard

    if args.output.suffix != '.safetensors':  # `load_from` and tools/test.py go by the suffix.
        raise InputError(f'{args.output}: the name of a model file must end in .safetensors')
    with Guard([args.checkpoint], args.overwrite).writing(args.output) as draft:
        export(args.checkpoint, draft)
    print(f'Wrote {args.output}')
    return 0
