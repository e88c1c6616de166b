"""Convert a training checkpoint to a model file for `predict`."""

import argparse
from pathlib import Path

from .options import refuse_overwriting


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument('checkpoint', type=Path, help='a .pth file that training saved')
    parser.add_argument('-o', '--output', type=Path, required=True, help='the .safetensors file')


def run(args: argparse.Namespace) -> int:
    from ..inference.checkpoint import export

    refuse_overwriting(args.output, [args.checkpoint])
    export(args.checkpoint, args.output)
    return 0
