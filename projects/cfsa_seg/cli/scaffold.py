"""Copy the installed configs/ and tools/ into a folder, to work there as in a checkout."""

import argparse
import shutil
from pathlib import Path

from .options import add_overwrite_option

_PACKAGE = Path(__file__).parents[1]
_PATTERNS = ('configs/**/*.py', 'tools/*.py', 'tools/*.sh')


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        '-o', '--output', type=Path, default=Path(), help='default: the current folder'
    )
    add_overwrite_option(parser)


def run(args: argparse.Namespace) -> int:
    from ..outputs import Guard

    sources = [source for pattern in _PATTERNS for source in sorted(_PACKAGE.glob(pattern))]
    copies = {args.output / source.relative_to(_PACKAGE): source for source in sources}
    guard = Guard(sources, args.overwrite)
    guard.check(copies)
    for copy, source in copies.items():
        with guard.writing(copy) as draft:
            shutil.copyfile(source, draft)
            if draft.suffix == '.sh':
                draft.chmod(0o755)
    print(f'Wrote {args.output / "configs"} and {args.output / "tools"}')
    return 0
