"""What adapting changes in the recipe. `benchmarks/adapting.py` measures these settings."""

from collections.abc import Iterable

from .. import asprs
from ..classes import ClassMap
from ..plugin import adapting, rehearsal
from ..plugin.scripts import Config
from .adaptation import Adaptation

_RATE = 0.001
_CLASS_WEIGHT_POWER = 0.3  # Mild, since classes that are rare in a patch need not be elsewhere.
_PULL = 10.0  # The weights settle within about 1 / (_RATE * _PULL) steps.
_REHEARSAL = 2.0
_CROPS, _CROP_POINTS = 4, 6144  # Half of the crops are generated; small ones show more places.
_GENERATED_CROPS = {'pool': 32, 'crops_per_scene': 8, 'balance': 0.8, 'jitter': 0.3}


def set_adapting(config: Config, adaptation: Adaptation, classes: ClassMap) -> None:
    """Call it after `start_from` and `set_either`."""
    start = adaptation.start
    bands = start.height_bands if adaptation.keeps_bands else None
    config.model.test_cfg.update(height_bands=bands, airborne=start.airborne)
    config.model.test_cfg.update(crop_points=start.crop_points, margin=start.margin)
    config.custom_imports.imports += [adapting.__name__, rehearsal.__name__]
    config.custom_hooks = [
        {
            'type': 'AdaptingHook',
            'start': config.load_from,
            'successors': adaptation.successors,
            'parents': adaptation.parents,
            'pull': _PULL,
        }
    ]
    config.optim_wrapper.optimizer.update(type='MuonAdamW', lr=_RATE, weight_decay=0.0)
    generated = _new_label(config, adaptation.successors)
    loss = {'type': 'RehearsingLoss', 'rehearsal': _REHEARSAL, 'generated': generated}
    config.model.decode_head.loss_decode = {**loss, 'power': _CLASS_WEIGHT_POWER}

    config.train_dataloader.batch_size = _CROPS
    crop, *later_steps = config.train_dataloader.dataset.pipeline
    size = crop.setdefault('crop_points', min(_CROP_POINTS, start.crop_points))
    generated_crop = {'type': 'SampleAlteredCrop', 'crop_points': size, **_GENERATED_CROPS}
    steps = [crop, {'type': 'Rehearse', 'crop': generated_crop, 'label': generated}]
    if adaptation.unclassified and start.airborne and asprs.GROUND in classes.mapping:
        steps.append(_allow_ground(config, classes))
    config.train_dataloader.dataset.pipeline = [*steps, *later_steps]


def _allow_ground(config: Config, classes: ClassMap) -> dict:
    rules = config.train_dataloader.dataset.either
    doubted_ground = [label for _, code, label in rules if code == asprs.GROUND]
    return {
        'type': 'AllowGround',
        'label': next(label for _, code, label in rules if code == asprs.OTHER),
        'ground': [classes.mapping[asprs.GROUND], *doubted_ground],
        'on_ground': _new_label(config, range(len(classes.codes))),
    }


def _new_label(config: Config, members: Iterable[int]) -> int:
    """Add a label that means "one of these classes"."""
    head = config.model.decode_head
    head.label_sets.append(sorted({*members}))
    return head.num_classes + len(head.label_sets) - 1
