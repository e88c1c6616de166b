import sys

from cfsa_seg.cli import exit_code_of
from cfsa_seg.process import tune_process

tune_process()

from cfsa_seg.plugin.costs import measure  # noqa: E402

if __name__ == '__main__':
    sys.exit(exit_code_of(measure))
