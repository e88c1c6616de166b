"""Open3D-ML's RandLA-Net, trained for a time with its own SemanticKITTI recipe.

Its pipeline cannot stop at a deadline, so the loop is ours; the model, sampler, transform, loss and
optimiser are its own. `recipe.py` runs this in the peers' environment.
"""

import contextlib
import io
import logging
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import open3d.ml as ml
import torch
from open3d.ml.datasets import SemSegRandomSampler
from open3d.ml.torch.dataloaders import DefaultBatcher
from open3d.ml.torch.models import RandLANet
from open3d.ml.torch.modules import losses
from open3d.ml.torch.pipelines import SemanticSegmentation


def main(folder: Path, num_classes: int, grid: float, seconds: float) -> None:
    logging.disable(logging.INFO)
    scenes = {
        split: [{'feat': None, **np.load(path)} for path in sorted(folder.glob(f'{split}_*.npz'))]
        for split in ('train', 'val')
    }
    recipe = ml.utils.Config.load_from_file(
        str(Path(ml.__file__).parents[1] / '_ml3d/configs/randlanet_semantickitti.yml')
    )
    features = scenes['train'][0]['feat']
    recipe.model.update(
        num_classes=num_classes, grid_size=grid, in_channels=3 + (features is not None)
    )
    model = RandLANet(**recipe.model)
    model.device = torch.device('cpu')
    prepared = [model.preprocess(scene, {'split': 'train'}) for scene in scenes['train']]
    counts = sum(np.bincount(scene['label'], minlength=num_classes + 1) for scene in prepared)[1:]
    weights = SimpleNamespace(cfg=ml.utils.Config({'class_weights': counts.tolist()}))
    loss = losses.SemSegLoss(None, model, weights, model.device)
    optimizer, _ = model.get_optimizer(recipe.pipeline)  # The time ends within its first epoch.

    def forward() -> tuple[torch.Tensor, dict]:
        model.train().trans_point_sampler = SemSegRandomSampler.get_point_sampler()
        chosen = np.random.choice(len(prepared), recipe.pipeline.batch_size, replace=False)
        batch = DefaultBatcher().collate_fn(
            [model.transform(prepared[i], {'split': 'train'}) for i in chosen]
        )
        return model(batch), {'data': batch}

    def predict(name: str) -> None:
        pipeline = SemanticSegmentation(model, device='cpu', batch_size=1, main_log_dir=str(folder))
        with contextlib.redirect_stderr(io.StringIO()):
            labels = [pipeline.run_inference(scene)['predict_labels'] for scene in scenes['val']]
        np.save(folder / name, np.concatenate(labels))

    steps, deadline = 0, time.monotonic() + seconds
    while time.monotonic() < deadline:
        optimizer.zero_grad()
        model.get_loss(loss, *forward(), model.device)[0].backward()
        optimizer.step()
        steps += 1
    (folder / 'steps').write_text(str(steps))
    predict('as_trained.npy')
    # Its batch statistics move too slowly for so few steps, so it also gets them afresh, free.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.reset_running_stats()
            module.momentum = None
    with torch.no_grad():
        for _ in range(5):
            forward()
    predict('fresh_statistics.npy')


if __name__ == '__main__':
    main(Path(sys.argv[1]), int(sys.argv[2]), *map(float, sys.argv[3:]))
