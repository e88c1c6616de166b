"""The command line of tools/create_data.py."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from ..cli.options import add_overwrite_option
from ..errors import InputError
from .s3dis import prepare_s3dis
from .semantic3d import prepare_semantic3d
from .semantickitti import prepare_semantickitti

_DATASETS = {
    's3dis': prepare_s3dis,
    'semantic3d': prepare_semantic3d,
    'semantickitti': prepare_semantickitti,
}


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(description="Convert a raw download to mmdet3d's layout.")
    parser.add_argument('dataset', choices=_DATASETS)
    parser.add_argument('--root-path', type=Path, help='the download (default: data/DATASET)')
    parser.add_argument(
        '--out-dir', type=Path, help="the config's data_root (default: data/DATASET)"
    )
    parser.add_argument('--workers', type=int, default=4, help='processes (default: 4)')
    add_overwrite_option(parser)
    args = parser.parse_args(argv)
    default = Path('data', args.dataset)
    try:
        report = _DATASETS[args.dataset](
            args.root_path or default, args.out_dir or default, args.workers, args.overwrite
        )
    except (InputError, OSError) as error:
        print(f'error: {error}', file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print('stopped; run the same command to go on', file=sys.stderr)
        return 130
    for path, count in report.indexed.items():
        print(f'{path}: {count:,} indexed')
    for note in report.skipped:
        print(f'skipped: {note}')
    for fault in report.failed:
        print(f'error: {fault}', file=sys.stderr)
    return 1 if report.failed else 0
