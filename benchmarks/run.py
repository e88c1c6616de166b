"""Print the tables of docs/speed.md. Nothing else should be running."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import clouds
import commands
import planning
import races
import surveys
from harness import Bench, Side, print_table

SECTIONS = {
    section.__name__: section
    for section in (
        surveys.side_by_side, surveys.any_size, surveys.any_shape,
        races.search, races.crops, races.scans, races.bfloat16,
        commands.start_up, commands.chores,
        planning.planning,
    )
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='the folder of real clouds')
    parser.add_argument('--peer-python', required=True, help='a Python with peer-requirements.txt')
    parser.add_argument('--pdal', default='pdal', help='the program, for side_by_side')
    parser.add_argument('--only', nargs='+', choices=SECTIONS, default=list(SECTIONS))
    args = parser.parse_args()
    if not (args.data / clouds.AIRBORNE_TILE).exists():
        parser.error(f'{args.data} lacks the real clouds that docs/sample-data.md lists')
    if 'side_by_side' in args.only and not shutil.which(args.pdal):
        parser.error(f'{args.pdal} is not a program: install PDAL, or leave out side_by_side')
    for name in args.only:
        sides = Side(sys.executable, 'our_side.py'), Side(args.peer_python, 'peer_side.py')
        with tempfile.TemporaryDirectory() as scratch:
            bench = Bench(args.data.resolve(), Path(scratch), *sides, args.pdal)
            print_table(name, SECTIONS[name](bench))
        for side in sides:
            side.close()


if __name__ == '__main__':
    main()
