"""Convert a checkpoint to a model file for `predict`, or either to ONNX.

Examples:
  cfsa-seg export run/epoch_9.pth -o model.safetensors
  cfsa-seg export model.safetensors -o model.onnx
  cfsa-seg export -o airborne.onnx
"""

import argparse
from pathlib import Path

from .. import AIRBORNE_MODEL
from ..errors import InputError, faults_of
from ..extras import require
from ..user_parts import import_parts
from .options import add_import_option, add_overwrite_option


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        'source',
        type=Path,
        nargs='?',
        help='a .pth checkpoint or, for ONNX, also a model file (default: the shipped model)',
    )
    parser.add_argument(
        '-o', '--output', type=Path, required=True, help='a .safetensors or .onnx file'
    )
    add_import_option(parser)
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from ..model import export
    from ..outputs import Guard

    if args.output.suffix.lower() == '.onnx':
        require('onnx', 'onnxruntime', 'onnxscript', extra='onnx')
        source, write = args.source or AIRBORNE_MODEL, _write_onnx
    elif args.output.suffix != '.safetensors':  # `load_from` and tools/test.py go by the suffix.
        raise InputError(f'{args.output}: the name must end in .safetensors or .onnx')
    elif args.source is None:
        raise InputError(f'{args.output}: name the checkpoint to make it of')
    else:
        source, write = args.source, export
    import_parts(args.imports)
    with Guard([source], args.overwrite).writing(args.output) as draft:
        write(source, draft)
    print(f'Wrote {args.output}')
    return 0


def _write_onnx(source: Path, draft: Path, /) -> None:
    from ..model.checkpoint import load_network
    from ..model.onnx_file import save_onnx

    spec, network = load_network(source)
    with faults_of(source):
        save_onnx(draft, spec, network)
