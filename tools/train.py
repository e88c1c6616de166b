import sys

from cfsa_seg.cli import exit_code_of
from cfsa_seg.plugin.scripts import train

if __name__ == '__main__':
    sys.exit(exit_code_of(train))
