"""Tiles, their neighbours and their jobs."""

import itertools
import multiprocessing
import pickle
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from pathlib import Path

import laspy
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cfsa_seg.cli import main
from cfsa_seg.fields import FieldSet
from cfsa_seg.inference.request import Request
from cfsa_seg.io import Cloud, las, write_las
from cfsa_seg.model import ModelSpec, save_model
from cfsa_seg.ranks import Place
from cfsa_seg.scenes import Subsampled
from cfsa_seg.survey.job import Jobs, label_tile, surveyor_for
from cfsa_seg.survey.neighbours import Neighbours, Outline
from cfsa_seg.survey.plan import Settings, make_plan
from cfsa_seg.survey.run import run_share
from cfsa_seg.survey.team import Team

RELEASED = Path(__file__).parents[1] / 'released'
MODEL = RELEASED / 'model.safetensors'  # It takes intensity and the return number.


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def nine_tiles():
    """A survey in three rows of three files, and the rows of the whole that each file has."""
    whole = laspy.read(RELEASED / 'cloud.laz')
    plan = whole.xyz[:, :2] - whole.xyz[:, :2].min(0)
    tile = (plan / plan.max(0) * 2.999).astype(int) @ (3, 1)
    Path('in').mkdir()
    for index in range(9):
        whole[tile == index].write(f'in/{index}.laz')
    return [np.flatnonzero(tile == index) for index in range(9)]


def jobs_of(model):
    settings = Settings(model, device='cpu')
    plan = make_plan([Path('in')], Path('out'), settings)
    Path('scratch').mkdir()
    surveyor = surveyor_for(settings, plan.folder, Path('scratch'))
    jobs = Jobs(settings, surveyor, [surveyor.measure(tile.source) for tile in plan.tiles])
    return [jobs.of(tile) for tile in plan.tiles]


def untrained_model(*derived):
    backbone, head = {'type': 'CFSABackbone', 'widths': [8], 'ratios': [4]}, {'type': 'CFSAHead'}
    spec = ModelSpec(backbone, None, head, [1, 2], ['a', 'b'], 0.3, 9000, [], list(derived))
    save_model(path := Path('untrained.safetensors'), spec, spec.build().state_dict())
    return path


def predict(*arguments):
    return main(['predict', '--model', str(MODEL), *map(str, arguments)])


def classes(path):
    return np.array(laspy.read(path).classification)


def test_adjacent_files_give_context_to_a_model_with_fields(nine_tiles):
    assert predict(RELEASED / 'cloud.laz', '-o', 'whole.laz') == predict('in', '-o', 'out') == 0
    whole, wrong = classes('whole.laz'), Counter()
    for index, rows in enumerate(nine_tiles):
        assert predict(f'in/{index}.laz', '-o', 'alone') == 0
        for folder in ('out', 'alone'):
            wrong[folder] += (classes(f'{folder}/{index}.laz') != whole[rows]).sum()
    assert wrong['out'] < wrong['alone']

    # Each file's intensity is on its own scale, also where it is another's context.
    brighter = laspy.read('in/1.laz')
    brighter.intensity = brighter.intensity // 8 * 8
    brighter.write('in/1.laz')
    assert predict('in', '-o', 'out') == 0
    brighter.intensity = brighter.intensity // 8
    brighter.write('in/1.laz')
    assert predict('in', '-o', 'dimmer') == 0
    assert (classes('out/4.laz') == classes('dimmer/4.laz')).all()


@pytest.mark.parametrize('ranks', [1, 3])
def test_a_tile_is_decoded_twice(nine_tiles, monkeypatch, ranks):
    """The ranks are threads here, which work at the same time and lock as processes do."""
    decoded, read_points = [], las.read_points

    def counting(layout, *arguments):
        decoded.append(layout.path.name)
        return read_points(layout, *arguments)

    def run_rank(rank):
        with Team(plan.folder) as team:
            outcomes = list(run_share(plan, settings, Place(rank, ranks), team.scratch))
            team.wait_for_others(ranks)
        return sum(outcome.summary.points for outcome in outcomes)

    monkeypatch.setattr(las, 'read_points', counting)
    settings = Settings(MODEL, request=Request(keep=(2,)))
    plan = make_plan([Path('in')], Path('out'), settings)
    for expected in (2, 0):  # A rerun decodes nothing.
        decoded.clear()
        with ThreadPoolExecutor(ranks) as pool:
            assert sum(pool.map(run_rank, range(ranks))) == sum(map(len, nine_tiles))
        assert [decoded.count(f'{index}.laz') for index in range(9)] == [expected] * 9
        assert not list(Path('out').rglob('*.rim'))


def test_jobs_run_in_a_process_pool(nine_tiles):
    jobs = jobs_of(MODEL)
    assert max(len(pickle.dumps(job)) for job in jobs) < 20_000
    for rim in Path('scratch').glob('[0-7]*.rim'):
        rim.unlink()  # A job cuts again what it lacks.
    with ProcessPoolExecutor(2, multiprocessing.get_context('spawn')) as pool:
        summaries = list(pool.map(label_tile, jobs))
    assert [summary.points for summary in summaries] == list(map(len, nine_tiles))
    assert [job.earlier_result() for job in jobs] == summaries
    assert predict('in', '-o', 'looped', '--device', 'cpu') == 0
    for index in range(9):
        assert (classes(f'out/{index}.laz') == classes(f'looped/{index}.laz')).all()


@pytest.mark.parametrize('degrees', [0, 30])
def test_overlapping_files_do_not_double_the_ground(degrees):
    """Four files that overlap by 12 m, each at a height of its own, and one has a stray."""
    cosine, sine = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turn = np.array([[cosine, sine], [-sine, cosine]])
    square = np.indices((131, 131)).reshape(2, -1).T * 2.0
    for height, corner in enumerate(itertools.product((0, 248), repeat=2)):
        xyz = np.c_[(square + corner) @ turn, np.full(len(square), 2.0 * height)]
        xyz = np.vstack([xyz, [9000, 9000, 0]]) if height == 1 else xyz
        write_las(Path(f'in/{height}.las'), Cloud(xyz + (600_000, 5_000_000, 0), {}, None))
    surroundings = jobs_of(untrained_model())[0].vicinity.context().surroundings
    context = np.concatenate([part.points.xyz for part in surroundings])
    nodes = ((context[:, :2] - (600_000, 5_000_000)) @ turn.T / 2).round().astype(int)
    assert len(np.unique(nodes, axis=0)) == len(nodes) and nodes.max(axis=1).min() > 130
    assert set(context[:, 2]) == {2, 4, 6}
    if degrees == 0:  # The whole margin of 28.8 m, with a rounded corner.
        assert 145**2 - 131**2 - 60 < len(nodes) <= 145**2 - 131**2
    assert max(rim.stat().st_size for rim in Path('scratch').glob('*.rim')) < 0.7 * 12 * len(square)


def test_a_tile_sees_the_terrain_of_files_that_do_not_touch_it():
    """A roof fills the first file. The nearest ground is 40 m off, past the strip of points."""
    square = np.c_[np.indices((20, 20)).reshape(2, -1).T, np.zeros(400)]
    for name, corner in {'a': (0, 0, 9), 'b': (60, 0, 0), 'c': (5000, 0, -50)}.items():
        write_las(Path(f'in/{name}.las'), Cloud(square + corner, {}, None))
    vicinity = jobs_of(untrained_model('height_720'))[0].vicinity
    assert not vicinity.neighbours and [seen.source.stem for seen in vicinity.in_view] == ['b']
    roof = [Cloud(square + (0, 0, 9), {}, None)]
    cloud = Subsampled(roof, 0.3, FieldSet(derived=['height_720']), context=vicinity.context())
    np.testing.assert_allclose(cloud.scene.voxels[:]['values'][:, 3], np.arcsinh(150) / 4, 1e-5)


def rectangle(box):
    return Outline.around([np.array(list(itertools.product(*np.transpose(box))))])


def test_frames_of_one_place_are_not_compared_with_each_other():
    frame, beside = rectangle([(0, 0), (50, 50)]), rectangle([(50, 0), (100, 50)])
    assert Neighbours([frame] * 3 + [beside]).within(0, 20) == [3]
    pile = Neighbours([frame] * 1000 + [beside])
    assert pile.within(0, 20) == pile.within(1000, 20) == []


@given(st.lists(st.tuples(*[st.integers(0, 300)] * 2, *[st.integers(1, 200)] * 2), min_size=1))
def test_neighbours_are_those_that_comparing_all_finds(rectangles):
    boxes = np.array([[(x, y), (x + w, y + h)] for x, y, w, h in rectangles], float)
    neighbours, areas = (
        Neighbours(list(map(rectangle, boxes))),
        [w * h for _, _, w, h in rectangles],
    )
    for index, box in enumerate(boxes):
        shared = np.minimum(box[1], boxes[:, 1]) - np.maximum(box[0], boxes[:, 0])
        is_apart = shared.clip(0).prod(1) < np.minimum(areas, areas[index]) / 4
        expected = np.flatnonzero((shared > -20).all(1) & is_apart)
        assert neighbours.within(index, 20) == expected.tolist()
