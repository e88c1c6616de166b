"""All that knows of mmdet3d. Importing it fills mmdet3d's registries.

With mmcv-lite, import it before anything of mmdet3d's.
"""

from . import stack

stack.make_importable()

from . import (  # noqa: E402, F401
    airborne,
    checkpoints,
    cpu_ops,
    crops,
    datasets,
    loops,
    losses,
    metric,
    models,
    muon,
    pictures,
    runner,
    sampler,
    segmentor,
    transforms,
)

cpu_ops.install()
