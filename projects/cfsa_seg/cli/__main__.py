"""`python -m cfsa_seg.cli`, for launchers such as torchrun."""

import sys

from . import main

if __name__ == '__main__':
    sys.exit(main())
