"""Convert the raw download of S3DIS, Semantic3D or SemanticKITTI to mmdet3d's layout."""

import sys

from cfsa_seg.prepare import main

if __name__ == '__main__':
    sys.exit(main())
