"""All that knows of mmdet3d. Importing it fills mmdet3d's registries.

With mmcv-lite, import it before anything of mmdet3d's.
"""

from . import stack

stack.make_importable()

from . import (  # noqa: E402
    checkpoints,
    cpu_ops,
    datasets,
    loops,
    losses,
    metric,
    models,
    pictures,
    runner,
    sampler,
    segmentor,
    transforms,
)

cpu_ops.install()

__all__ = [
    'checkpoints',
    'datasets',
    'loops',
    'losses',
    'metric',
    'models',
    'pictures',
    'runner',
    'sampler',
    'segmentor',
    'transforms',
]
