import sys

from cfsa_seg.cli import exit_code_of
from cfsa_seg.process import tune_process

tune_process()

# Not under the guard below: spawned loader workers run this too, before they import mmdet3d.
from cfsa_seg.plugin.scripts import train  # noqa: E402

if __name__ == '__main__':
    sys.exit(exit_code_of(train))
