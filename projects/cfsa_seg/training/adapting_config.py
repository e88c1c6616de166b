"""What adapting changes in the recipe. `benchmarks/adapting.py` measures these settings."""

from .. import asprs
from ..classes import ClassMap
from ..plugin import adapting, rehearsal
from ..plugin.scripts import Config
from .adaptation import Adaptation

_RATE = 0.001
_LAST_LAYER_FACTOR = 5  # On the rate, so that a new class is learnt in a short run.
_PULL = 10.0  # The weights settle within about 1 / (_RATE * _PULL) steps.
_REHEARSAL = 1.0
_CROPS, _CROP_POINTS = 4, 6144  # Half of the crops are generated; small ones show more places.


def set_adapting(config: Config, adaptation: Adaptation, classes: ClassMap) -> None:
    """Call it after `start_from` and `set_either`."""
    start = adaptation.start
    bands = start.height_bands if adaptation.keeps_bands else None
    config.model.test_cfg.update(height_bands=bands, airborne=start.airborne)
    loss = {'type': 'RehearsingLoss', 'rehearsal': _REHEARSAL, 'power': 0.3}
    config.model.decode_head.loss_decode = loss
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
    config.optim_wrapper.optimizer.update(lr=_RATE, weight_decay=0.0)
    faster = {'lr_mult': _LAST_LAYER_FACTOR}
    last_layers = ('decode_head.decoder.classifier', 'decode_head.out')
    config.optim_wrapper.paramwise_cfg = {'custom_keys': dict.fromkeys(last_layers, faster)}
    _set_crops(config, adaptation, classes)


def _set_crops(config: Config, adaptation: Adaptation, classes: ClassMap) -> None:
    label_sets = config.model.decode_head.label_sets

    def new_label(members: set[int]) -> int:
        label_sets.append(sorted(members))
        return len(classes.codes) + len(label_sets) - 1

    config.train_dataloader.batch_size = _CROPS
    crop, *later_steps = config.train_dataloader.dataset.pipeline
    size = crop.setdefault('crop_points', min(_CROP_POINTS, adaptation.start.crop_points))
    generated = {'type': 'SampleAlteredCrop', 'crop_points': size, 'pool': 32, 'jitter': 0.3}
    steps = [{'type': 'Rehearse', 'crop': generated, 'label': new_label({*adaptation.successors})}]
    ground = classes.mapping.get(asprs.GROUND)
    if adaptation.unclassified and adaptation.start.airborne and ground is not None:
        # Its rule is the first, and so is its set.
        label, on_ground = len(classes.codes), new_label({*label_sets[0], *adaptation.successors})
        steps.append(
            {'type': 'AllowGround', 'label': label, 'ground': ground, 'on_ground': on_ground}
        )
    config.train_dataloader.dataset.pipeline = [crop, *steps, *later_steps]
