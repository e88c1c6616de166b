"""Training from `--init`: what the model keeps, what it learns, and what the user is told."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.airborne.surface import height_over
from cfsa_seg.classes import ClassChoices
from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, write_las
from cfsa_seg.model import ModelSpec, load_model, save_model
from cfsa_seg.plugin.adapting import AdaptingHook, RehearsingLoss
from cfsa_seg.plugin.rehearsal import GeneratedScenes
from cfsa_seg.plugin.scripts import build_runner
from cfsa_seg.report.scores import Scores, confusion_matrix
from cfsa_seg.synthetic import corridor, room
from cfsa_seg.training.account import opening
from cfsa_seg.training.choices import Choices, Either
from cfsa_seg.training.config import make_config, recipe
from cfsa_seg.training.data import examine

NAMES = {1: 'other', 2: 'ground', 5: 'vegetation', 6: 'building', 7: 'low noise'}


@pytest.fixture
def small_scenes(monkeypatch):
    """One small village in place of the generated scenes, which take a while each."""
    cloud = corridor(0, (30, 30), 2, 0, 'village')
    monkeypatch.setattr(GeneratedScenes, 'draw', lambda self, rng: cloud)


def untrained(head='PointHead', names=NAMES):
    """A tiny airborne model."""
    spec = ModelSpec(
        backbone={'type': 'CFSABackbone', 'widths': [8], 'ratios': [4], 'stem_axes': 'z'},
        neck=None,
        head={'type': head},
        codes=list(names),
        names=list(names.values()),
        grid=0.5,
        crop_points=4096,
        fields=[],
        height_bands=[0.5, 1.5],
        airborne=True,
    )
    torch.manual_seed(0)
    path = Path('start.safetensors').absolute()
    save_model(path, spec, spec.build().state_dict())
    return path


def prepared(patch, start, **options):
    """The data, and a runner whose hook has set up the model but that has taken no step."""
    choices = Choices([Path(patch).absolute()], init=start, keep_classes=True, **options)
    data = examine(choices)
    config = make_config(choices, data)
    config.update(work_dir='run', log_level='ERROR', experiment_name=Path.cwd().name)
    runner = build_runner(config)
    [hook] = (hook for hook in runner.hooks if isinstance(hook, AdaptingHook))
    runner.train_loop  # noqa: B018
    hook.before_train(runner)
    return data, runner


def classes_allowed(runner, data):
    """For each point of a crop of the patch, its z and the codes that its label allows."""
    item = runner.train_dataloader.dataset[0]
    members, codes = runner.model.decode_head.members.numpy(), np.array(data.classes.codes)
    labels = item['data_samples'].gt_pts_seg.pts_semantic_mask.tolist()
    allowed = [tuple(codes[members[label]].tolist()) if label >= 0 else None for label in labels]
    return item['inputs']['points'][:, 2].numpy(), allowed


def test_the_shipped_model_learns_a_forest_and_keeps_its_buildings_and_bands(monkeypatch, capsys):
    monkeypatch.setattr('cfsa_seg.training.config.recipe', recipe)  # With crops of the real size.
    for seed, name in enumerate(['patch.las', 'val.las']):
        forest = corridor(seed, (40, 40), 4, 0, 'forest')
        is_plant = np.isin(forest.labels, [3, 4, 5])
        # This survey has a code of its own for all that grows lower than 5 m.
        height = height_over(forest.xyz[forest.labels == 2], forest.xyz)
        forest.labels[is_plant & (height < 5)] = 64
        write_las(Path(name), forest.rows(is_plant | (forest.labels == 2)))
    trained = cfsa_seg.train('patch.las', 'run', val='val.las', init='airborne', steps=30)

    start, adapted = cfsa_seg.load(), cfsa_seg.load(trained.model)
    assert adapted.spec == replace(
        start.spec, codes=[*start.spec.codes, 64], names=[*start.spec.names, 'class 64']
    )
    before, after = trained.changes.before.iou[-1], trained.changes.after.iou[-1]
    assert before == 0 and after > 0.3
    assert f'class 64 0.00 {100 * after:.2f}' in ' '.join(capsys.readouterr().out.split())
    village = corridor(2, (60, 60), 4, 0, 'village')
    old, new = (
        Scores(
            confusion_matrix(village.labels, model.predict(village.xyz, fields=village.fields), 65),
            ['code'] * 65,
        ).iou
        for model in (start, adapted)
    )
    assert old[6] > 0.7 and (new[[2, 6]] > old[[2, 6]] - 0.03).all()


@pytest.mark.parametrize('head', ['PointHead', 'CFSAHead'])
def test_a_new_class_changes_no_answer_until_it_is_taught(write, head):
    start = untrained(head)
    data, runner = prepared(
        write('a.las', [2, 4, 0, 64]), start, classes=ClassChoices(names={0: 'zero'})
    )
    assert data.classes.codes == (0, 1, 2, 5, 6, 7, 64)
    points = torch.rand(1, 300, 3) * 10
    old = load_model(start)[1](points)
    new = runner.model.eval().decode_head(runner.model.extract_feat(points))
    torch.testing.assert_close(new[:, 1:-1], old)
    assert torch.equal(new.argmax(1) - 1, old.argmax(1))


@pytest.mark.parametrize('head', ['PointHead', 'CFSAHead'])
def test_every_weight_learns_and_the_statistics_stay(write, small_scenes, head):
    start = untrained(head)
    model = cfsa_seg.train(write('a.las', [2, 6]), 'run', init=start, steps=2).model
    old, new = load_model(start)[1], load_model(model)[1]
    assert all(map(torch.equal, old.buffers(), new.buffers()))
    assert not any(map(torch.equal, old.parameters(), new.parameters()))


@pytest.mark.parametrize(
    ('choices', 'codes', 'becomes', 'keeps_bands'),
    [
        ({}, (1, 2, 5, 6, 7), {3: 5, 4: 5, 5: 5, 7: 7}, True),
        ({'merge': [[5, 3, 4]], 'ignore': [7]}, (1, 2, 5, 6, 7), {3: 5, 4: 5, 5: 5}, True),
        ({'merge': [[3, 4, 5]]}, (1, 2, 3, 6, 7), {3: 3, 4: 3, 5: 3, 7: 7}, False),
        ({'merge': [[2, 3], [1, 7]]}, (1, 2, 5, 6), {3: 2, 4: 5, 5: 5, 7: 1}, False),
        ({'names': {3: 'grass'}}, (1, 2, 3, 5, 6, 7), {3: 3, 4: 5, 5: 5, 7: 7}, False),
        ({'ignore': [3]}, (1, 2, 5, 6, 7), {4: 5, 5: 5, 7: 7}, True),
    ],
)
def test_the_bands_are_one_class_unless_the_user_says(write, choices, codes, becomes, keeps_bands):
    patch, classes = write('a.las', [2, 3, 4, 5, 7]), ClassChoices(**choices)
    data = examine(Choices([patch], init=untrained(), keep_classes=True, classes=classes))
    assert data.classes.codes == codes and data.adaptation.keeps_bands == keeps_bands
    mapping = data.classes.mapping
    assert {code: codes[mapping[code]] for code in (3, 4, 5, 7) if code in mapping} == becomes


def test_the_manuals_command_scores_bands_as_vegetation_and_ignores_a_class_that_stays(
    write, small_scenes
):
    write('tiles/a.las', [1, 2, 3, 4, 5, 7])
    write('val/a.las', [2, 3, 4, 6, 7])
    options = ['--init', str(untrained()), '--steps=2', '--merge=5,3,4', '--ignore=7']
    assert main(['train', 'tiles', '--val', 'val', '-o', 'run', *options]) == 0
    spec = load_model(Path('run/model.safetensors'))[0]
    assert (spec.codes, spec.height_bands, spec.airborne) == (list(NAMES), [0.5, 1.5], True)
    scores = json.loads(Path('run/scores.json').read_text())
    assert [row['points'] for row in scores['classes']] == [0, 100, 200, 100, 0]
    assert scores['left_out'] == {'7': 100}


@pytest.mark.parametrize(
    ('options', 'aloft', 'on_the_ground'),
    [
        ({}, (1, 5, 6, 7), (1, 2, 5, 6, 7)),
        ({'either': [Either(None, 1, [1])]}, (1,), (1,)),
        ({'classes': ClassChoices(names={1: 'car'})}, (1,), (1,)),
        ({'classes': ClassChoices(ignore=[1])}, None, None),
    ],
)
def test_code_1_may_be_what_the_survey_left_unclassified(options, aloft, on_the_ground):
    x, y = np.indices((8, 8)).reshape(2, -1)
    labels = np.where((x + y) % 2, 1, 2)
    z = np.where((labels == 1) & (x < 4), 6, 0)
    write_las(Path('a.las'), Cloud(np.c_[x, y, z] + 0.25, {}, labels))
    data, runner = prepared('a.las', untrained(), **options)
    z, allowed = classes_allowed(runner, data)
    high = z > z.min() + 3
    assert {codes for codes, is_high in zip(allowed, high) if is_high} == {aloft}
    assert {codes for codes, is_high in zip(allowed, high) if not is_high} == {(2,), on_the_ground}


@pytest.mark.parametrize(
    ('codes', 'either', 'allowed'),
    [([2], [], {(2, 9)}), ([2], [Either(None, 2, [2])], {(2,)}), ([2, 9], [], {(2,), (9,)})],
)
def test_ground_may_be_water_where_the_survey_has_no_code_for_it(write, codes, either, allowed):
    start = untrained(names=NAMES | {9: 'water'})
    data, runner = prepared(write('a.las', codes), start, either=either)
    assert set(classes_allowed(runner, data)[1]) == allowed


def test_the_loss_holds_the_starts_answers_only_where_the_labels_allow_them():
    loss, start = (
        RehearsingLoss(rehearsal=1, generated=4, loss_weight=0),
        torch.tensor([[3.0, 1, 0]]),
    )
    loss.start_logits, loss.is_old = start, torch.ones(3, dtype=torch.bool)
    members = torch.tensor([[1, 0, 0], [0, 1, 0], [0, 0, 1], [0, 1, 1]]).bool()

    def forgetting(logits, label):
        return float(loss(torch.tensor([logits]), torch.tensor([label]), members))

    q = (start[0] / 4).softmax(0)
    assert forgetting([0.0, 0, 0], 0) == pytest.approx(16 * float((q * (3 * q).log()).sum()), 1e-4)
    assert forgetting([3.0, 1, 0], 0) == forgetting([0.0, 9, 0], 1) == 0
    assert forgetting([-9.0, 1, 0], 3) == 0 < forgetting([-9.0, 0, 1], 3)


def test_rooms_start_over_from_the_airborne_model_and_say_so():
    write_las(Path('room.las'), room(0, 5000))
    choices = Choices([Path('room.las')], init=cfsa_seg.AIRBORNE_MODEL)
    data = examine(choices)
    assert data.classes.codes == tuple(sorted({*room(0, 5000).labels.tolist()} - {0}))
    settings = make_config(choices, data).model.test_cfg
    assert (settings.airborne, settings.height_bands) == (False, None)
    assert (settings.crop_points, settings.margin) == (16384, None)
    assert 'Starting over' in opening(choices, data) and '--keep-classes' in opening(choices, data)


def test_starting_over_is_an_option(write):
    write('a.las', [2, 3])
    options = ['--init', str(untrained()), '--steps=1', '--no-keep-classes']
    assert main(['train', 'a.las', '-o', 'run', *options]) == 0
    spec = load_model(Path('run/model.safetensors'))[0]
    assert (spec.codes, spec.height_bands, spec.airborne) == ([2, 3], None, False)
    with pytest.raises(InputError, match='needs --init'):
        cfsa_seg.train('a.las', 'other', keep_classes=True)


def test_a_users_indoor_model_with_fields_of_its_own_is_adapted():
    cloud = room(0, 3000)
    cloud.fields['warmth'] = 20.0 + cloud.labels
    write_las(Path('all.las'), cloud)
    write_las(Path('patch.las'), cloud.rows(np.isin(cloud.labels, [1, 2])))
    start = cfsa_seg.train('all.las', 'first', steps=1, grid=0.1, fields=['red', 'warmth']).model
    adapted = cfsa_seg.train('patch.las', 'second', init=start, steps=1).model
    assert load_model(adapted)[0] == load_model(start)[0]


def test_a_stopped_run_goes_on_from_its_checkpoint(write, small_scenes, monkeypatch):
    monkeypatch.setattr('cfsa_seg.training.config._STEPS_PER_EPOCH', 1)
    patch, seen = write('a.las', [2, 64]), []
    arguments = {'init': untrained(), 'steps': 2, 'keep_classes': True}
    before_step = AdaptingHook.before_train_iter

    def stop_once(hook, runner, **batch):
        seen.append(hook.model.decode_head.out.weight.detach().clone())
        if len(seen) == 2:
            raise KeyboardInterrupt
        before_step(hook, runner, **batch)

    monkeypatch.setattr(AdaptingHook, 'before_train_iter', stop_once)
    with pytest.raises(KeyboardInterrupt):
        cfsa_seg.train(patch, 'run', **arguments)
    trained = cfsa_seg.train(patch, 'run', **arguments)
    assert (trained.earlier_steps, trained.steps) == (1, 1)
    assert torch.equal(seen[2], seen[1]) and not torch.equal(seen[2], seen[0])
