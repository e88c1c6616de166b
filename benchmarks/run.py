"""Print the tables of docs/speed.md. Nothing else should be running."""

import argparse
import sys
import tempfile
from pathlib import Path

import clouds
import commands
import races
from harness import Side, print_table

SECTIONS = {
    section.__name__: section
    for section in (
        races.search, races.crops, races.scans, races.bfloat16,
        commands.start_up, commands.any_size, commands.chores,
    )
}  # fmt: skip


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument('--data', type=Path, required=True, help='the folder of real clouds')
    parser.add_argument('--peer-python', required=True, help='a Python with peer-requirements.txt')
    parser.add_argument('--only', nargs='+', choices=SECTIONS, default=list(SECTIONS))
    args = parser.parse_args()
    if not (args.data / clouds.AIRBORNE_TILE).exists():
        parser.error(f'{args.data} lacks the real clouds that docs/sample-data.md lists')
    for name in args.only:
        sides = Side(sys.executable, 'our_side.py'), Side(args.peer_python, 'peer_side.py')
        for side in sides:
            side.ask('ready')
        with tempfile.TemporaryDirectory() as scratch:
            print_table(name, SECTIONS[name](args.data.resolve(), Path(scratch), *sides))
        for side in sides:
            side.close()


if __name__ == '__main__':
    main()
