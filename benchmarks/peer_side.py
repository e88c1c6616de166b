"""The peers, unmodified, in their own environment."""

import contextlib
import io
import logging
import tempfile
from collections.abc import Callable

import numpy as np
import torch  # Before pykdtree, whose OpenMP runtime otherwise displaces torch's.
from harness import network_case, serve


def pykdtree(path: str) -> Callable:
    from pykdtree.kdtree import KDTree

    xyz = np.load(path)
    return lambda: KDTree(xyz).query(xyz, 16)


def scipy(path: str) -> Callable:
    from scipy.spatial import cKDTree

    xyz = np.load(path)
    return lambda: cKDTree(xyz, balanced_tree=False).query(xyz, 16, workers=torch.get_num_threads())


def open3d(path: str) -> Callable:
    import open3d.core as core

    xyz = core.Tensor.from_numpy(np.load(path))

    def search() -> object:
        index = core.nns.NearestNeighborSearch(xyz)
        index.knn_index()
        return index.knn_search(xyz, 16)

    return search


def _randla_net(**arguments: object) -> torch.nn.Module:
    from open3d.ml.torch.models import RandLANet

    model = RandLANet(
        num_layers=5, dim_output=[16, 64, 128, 256, 512], sub_sampling_ratio=[4, 4, 4, 4, 2],
        num_classes=13, ignored_label_inds=[], **arguments,
    )  # fmt: skip
    model.device = torch.device('cpu')
    return model


def crop(path: str, work: str, variant: str) -> Callable:
    from open3d.ml.torch.dataloaders import DefaultBatcher

    points = np.load(path)
    model = _randla_net(in_channels=points.shape[1], num_points=len(points))
    # The crop is given, so its sampler has nothing to find; `transform` does the searches.
    model.trans_point_sampler = lambda pc, **_: (pc, np.arange(len(pc)), None)
    labels = torch.randint(13, (len(points),))
    data = dict(point=points[:, :3], feat=points[:, 3:], label=labels.numpy(), search_tree=None)

    def forward() -> torch.Tensor:
        return model(DefaultBatcher().collate_fn([model.transform(data, {'split': 'test'})]))[0]

    return network_case(model, forward, labels, work)


def scan(path: str, grid: float, crop_points: int) -> Callable:
    import laspy
    from open3d.ml.torch.pipelines import SemanticSegmentation

    logging.disable(logging.INFO)
    model = _randla_net(in_channels=3, num_points=crop_points, grid_size=grid)
    pipeline = SemanticSegmentation(model, device='cpu', main_log_dir=tempfile.mkdtemp())
    crops: list[int] = []
    model.register_forward_hook(lambda _, inputs, scores: crops.append(len(scores)))

    def label() -> dict:
        xyz = (
            np.fromfile(path, 'f4').reshape(-1, 4)[:, :3]
            if path.endswith('.bin')
            else laspy.read(path).xyz
        )
        crops.clear()
        data = dict(point=xyz - xyz.mean(0), feat=None, label=np.zeros(len(xyz), np.int32))
        with contextlib.redirect_stderr(io.StringIO()):
            pipeline.run_inference(data)
        return {'network_points': sum(crops) * crop_points}

    return label


if __name__ == '__main__':
    serve(globals())
