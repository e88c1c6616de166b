"""The options that say what changes, alone and together, in Python and in the command."""

import hashlib
import json
import os
from collections import Counter
from pathlib import Path

import laspy
import numpy as np
import pytest

import cfsa_seg
from cfsa_seg import InputError
from cfsa_seg.cli import main
from cfsa_seg.inference.controls import Controls
from cfsa_seg.inference.request import Request
from cfsa_seg.io import Cloud, open_cloud, write_las
from cfsa_seg.synthetic import corridor

CLOUD = corridor(52, (90, 50), 2, 1, 'village')
OLD = np.random.default_rng(0).choice([0, 1, 2, 6, 11], len(CLOUD.xyz))
WITHHELD = np.arange(len(OLD)) % 50 == 0
ROOM = {0: 'ceiling', 1: 'floor', 2: 'wall'}


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_las(Path('in.las'), Cloud(CLOUD.xyz, {}, OLD, WITHHELD))


@pytest.fixture(scope='module')
def model():
    return cfsa_seg.load()


@pytest.fixture
def own(model):
    """The model's own answers."""
    codes = model.predict('in.las')
    assert {2, 5, 6} <= set(codes[~WITHHELD])
    return codes


def predict(arguments):
    return main(['predict', *arguments.split()])


def classes(path):
    return np.array(laspy.read(path).classification)


def test_only_the_given_codes_are_relabelled_and_keep_wins(model, own):
    expected = np.where(np.isin(OLD, [0, 2, 11]), own, OLD)
    assert predict('in.las -o out.las --relabel 0-2 --relabel 11 --keep 1') == 0
    assert (classes('out.las') == expected).all()
    assert (model.predict('in.las', relabel=[*range(3), 11], keep=1) == expected).all()


def test_ground_alone_is_written_afresh(model, own):
    expected = np.select([WITHHELD, own == 2, np.isin(OLD, [0, 2])], [OLD, 2, 1], OLD)
    summary = model.predict('in.las', 'out.las', classes=[2])
    assert (classes('out.las') == expected).all()
    assert summary.replaced == {11: np.sum((OLD == 11) & (expected == 2))}
    added = model.predict('in.las', classes='2', keep='2', other=30)
    assert (added == np.select([OLD == 2, (OLD == 0) & (expected == 1)], [2, 30], expected)).all()
    assert set(model.predict(CLOUD.xyz, classes=2, map_codes={1: 40})) == {2, 40}


def test_mapped_codes_are_not_chained_and_kept_points_are_not_mapped(model, own):
    options = {'map_codes': '2=6,6=2,3-5=64', 'keep': [6], 'probabilities': True}
    mapped = np.select([own == 2, own == 6, np.isin(own, [3, 4, 5])], [6, 2, 64], own)
    codes, shares = model.predict('in.las', **options)
    assert (codes == np.where(WITHHELD | (OLD == 6), OLD, mapped)).all()
    model.predict('in.las', 'out.las', **options)
    written, own_shares = laspy.read('out.las'), model.predict('in.las', probabilities=True)[1]
    columns = [written[name] for name in written.point_format.extra_dimension_names]
    assert (written.classification == codes).all() and np.array_equal(shares.T, columns)
    vegetation = own_shares[:, np.isin(model.codes, [3, 4, 5])].sum(axis=1)
    np.testing.assert_allclose(written['probability_64'], vegetation, atol=1e-6)


def test_only_the_codes_that_are_written_must_fit(capsys):
    laspy.convert(laspy.read('in.las'), point_format_id=1, file_version='1.2').write('old.las')
    for options in ('--map-codes 17=32', '--classes 2 --other 32'):
        assert predict(f'old.las -o out.las {options}') == 1
        assert 'codes 0-31, not 32' in capsys.readouterr().err and not os.path.exists('out.las')
    assert predict('old.las -o out.las --map-codes 17=32,2=31 --classes 2') == 0
    assert 31 in classes('out.las') and (np.array(laspy.read('out.las').withheld) == WITHHELD).all()


def test_trusted_ground_stays_as_it_is_and_gives_the_heights(model, monkeypatch):
    """The file's ground is a level sheet that the model would not choose, with a withheld spike."""
    level = np.percentile(CLOUD.xyz[CLOUD.labels == 5, 2], 20)
    sheet = np.c_[np.indices((19, 11)).reshape(2, -1).T * 5.0, np.full(209, level)]
    xyz = np.vstack([CLOUD.xyz, sheet, [42, 22, level + 9]]).round(3)
    old = np.r_[np.where(OLD == 2, 0, OLD), np.resize([2, 8], len(sheet)), 2]
    write_las(Path('in.las'), Cloud(xyz, {}, old, np.arange(len(xyz)) == len(xyz) - 1))
    own = model.predict('in.las')
    for module in ('answers', 'census', 'heights'):
        monkeypatch.setattr(f'cfsa_seg.inference.{module}.CHUNK', 2001)
    options = {'trust_ground': True, 'ground_codes': [2, 8], 'height_above_ground': True}
    codes, shares, heights = model.predict('in.las', probabilities=True, **options)
    np.testing.assert_allclose(heights, [*xyz[:-1, 2] - xyz[-2, 2], np.nan], atol=1e-4)
    bands = 3 + np.digitize(heights, [0.5, 1.5])
    cases = [np.isin(old, [2, 8]), own == 2, np.isin(own, [3, 4, 5])]
    assert (codes == np.select(cases, [old, np.maximum(old, 1), bands], own)).all()
    is_banded = cases[2] & ~cases[0]
    assert set(codes[is_banded]) == {3, 4, 5} and (codes != own)[is_banded].any()
    assert (np.array(model.codes)[shares.argmax(1)] == codes)[is_banded].all()


def test_water_that_is_mapped_to_ground_is_not_added_either():
    request = Request.of(trust_ground=True, map_codes='2,9=10')
    controls = Controls(request, {1: 'other', 2: 'ground', 9: 'water'})
    assert controls.ground_codes == (10,) and set(controls.written_codes) == {1}


def test_heights_change_no_class_and_are_in_the_unit_of_z(model):
    codes, metres = model.predict(CLOUD.xyz, height_above_ground=True)
    assert (codes == model.predict(CLOUD.xyz)).all() and (metres[codes == 2] == 0).all()
    assert 2 < np.median(metres[CLOUD.labels == 6]) < 15
    in_feet = CLOUD.xyz / (1, 1, 0.3048)
    feet = model.predict(in_feet, z_units='ft', classes=[6], height_above_ground=True)[1]
    assert np.percentile(np.abs(feet * 0.3048 - metres), 99) < 0.01
    np.savetxt('in.csv', in_feet, delimiter=',', header='x (m),y (m),z (ft)', comments='')
    assert predict('in.csv -o out.csv --height-above-ground') == 0
    np.testing.assert_allclose(
        open_cloud('out.csv').read(['heightaboveground']).fields['heightaboveground'],
        feet,
        atol=0.01,
    )


def test_trusted_or_kept_ground_reaches_across_the_edges_of_files(capsys):
    """On a slope, the middle file is all roof."""
    plan = np.indices((75, 30)).reshape(2, -1).T + 0.25
    strip = (plan[:, 0] // 25).astype(int)
    xyz = np.c_[plan, 0.2 * plan[:, 0] + 12 * (strip == 1)]
    for index, code in enumerate([2, 6, 2]):
        rows = strip == index
        write_las(Path(f'in/{index}.las'), Cloud(xyz[rows], {}, np.full(rows.sum(), code)))
    options = '--trust-ground --height-above-ground'
    assert predict('in -o out') == predict(f'in -o out {options}') == 0
    np.testing.assert_allclose(laspy.read('out/1.las')['HeightAboveGround'], 12, atol=1e-3)
    assert predict('in -o kept --keep 2,6 --height-above-ground') == 0
    np.testing.assert_allclose(laspy.read('kept/1.las')['HeightAboveGround'], 12, atol=1e-3)
    assert predict(f'in/1.las -o alone.las {options}') == 1
    assert 'in/1.las: has no ground (code 2) to trust' in capsys.readouterr().err

    write_las(Path('in/2.las'), Cloud(xyz[strip == 2], {}, np.ones(750)))
    write_las(Path('in/1.las'), Cloud(xyz[strip == 1] - (0, 0, 12), {}, np.full(750, 2)))
    assert predict(f'in -o unfinished {options}') == 1
    (error,) = capsys.readouterr().err.splitlines()
    assert 'in/2.las: has no ground' in error


def test_the_account_has_the_points_without_a_height(capsys):
    xyz = np.vstack([CLOUD.xyz, [500, 0, 9], [0, 0, 0]])
    withheld = np.arange(len(xyz)) == len(xyz) - 1
    write_las(Path('in.las'), Cloud(xyz, {}, np.r_[CLOUD.labels, 1, 1], withheld))
    assert predict('in.las -o out.las --height-above-ground') == 0
    assert 'No height for 1 points' in capsys.readouterr().out
    assert np.isnan(laspy.read('out.las')['HeightAboveGround']).nonzero()[0].size == 2


def test_the_account_sums_done_and_skipped_files(capsys):
    for name in 'ab':
        write_las(Path(f'in/{name}.las'), Cloud(CLOUD.xyz[:300], {}, np.resize([0, 11, 11], 300)))
    assert predict('in -o out --relabel 0') == 0
    os.remove('out/a.las')
    capsys.readouterr()
    assert predict('in -o out --relabel 0') == 0
    assert 'Points: 200 of 600 changed\nFiles: 1 done, 1 skipped' in capsys.readouterr().out


def test_the_report(model):
    assert predict('in.las -o cli/out.laz --report --map-codes 6=66 --relabel 1-11') == 0
    model.predict('in.las', 'api/out.laz', report=True, map_codes={6: 66}, relabel=range(1, 12))
    text = Path('cli/out.laz.report.json').read_text()
    assert text == Path('api/out.laz.report.json').read_text()
    report, new = json.loads(text), classes('cli/out.laz')
    assert (report['format'], report['cfsa_seg']) == (1, cfsa_seg.__version__)
    for name, path in {'input': 'in.las', 'output': 'cli/out.laz', 'model': model.path}.items():
        sha256 = hashlib.sha256(Path(path).read_bytes()).hexdigest()
        assert report[name] == {'name': Path(path).name, 'sha256': sha256}
    assert report['before'] == Counter(map(str, OLD)) and report['after'] == Counter(map(str, new))
    assert (report['points'], report['changed']) == (len(OLD), np.sum(new != OLD))
    assert report['withheld'] == WITHHELD.sum() and report['options']['map_codes'] == {'6': 66}
    assert report['class_names']['66'] == 'building'


def test_reports_and_reruns(capsys):
    def done(options, exit_code=0, is_theirs=False):
        assert predict(f'in -o in/out {options}') == exit_code
        out, error = capsys.readouterr()
        assert ('Passed over' in out) == is_theirs
        return error or 1 - out.count('already done')

    write_las(Path('in/a.las'), Cloud(CLOUD.xyz[:300], {}, OLD[:300]))
    report = Path('in/out/a.las.report.json')
    options = ['--relabel 0-6', '--classes 2,6', '--other 9', '--map-codes 6=7', '--trust-ground']
    options += ['--ground-codes 2,11', '--height-above-ground', '--report']
    for count in range(len(options) + 1):
        assert done(' '.join(options[:count])) == 1
    assert done(f'{" ".join(options)} --relabel 3,1 --classes 6') == 0  # The same, spelt otherwise.
    assert done('--report') == 1
    report.unlink()
    assert (done('--report'), done('--report')) == (1, 0)
    assert done('') == 1 and not report.exists()  # It would describe another file.

    report.write_text('signed')
    before = Path('in/out/a.las').read_bytes()
    assert 'report.json: exists' in done('--report --confidence', exit_code=1)
    assert Path('in/out/a.las').read_bytes() == before
    assert done('--keep 2 --overwrite', is_theirs=True) == 1
    assert report.read_text() == 'signed'
    assert done('--report --overwrite', is_theirs=True) == 1
    assert json.loads(report.read_text())


@pytest.mark.parametrize(
    ('options', 'cause'),
    [
        ({'classes': '2,10-12'}, 'no class 10-12; it has 1-7,9,14-15,17-18'),
        ({'map_codes': {13: 14}}, 'no class 13'),
        ({'map_codes': {2: -1}}, 'codes 0-255, not -1'),
        ({'classes': []}, 'at least one code'),
        ({'relabel': 'low'}, 'relabel: expected codes'),
        ({'relabel': [1], 'keep': '0-2'}, 'no point could change'),
        ({'classes': [2], 'trust_ground': True}, 'no class left'),
        ({'classes': [6], 'map_codes': {6: 1}}, "code 1 is 'building'"),
        ({'trust_ground': True, 'other': 2}, 'both ground and --other'),
        ({'trust_ground': True, 'map_codes': {2: 10}}, r'no ground \(code 10\)'),
        ({'ground_codes': [8]}, 'needs --trust-ground'),
        ({'other': 8}, 'needs --classes'),
    ],
)
def test_what_cannot_be_meant_is_refused(model, options, cause):
    with pytest.raises(InputError, match=cause):
        model.predict('in.las', 'out.las', **options)
    assert not os.path.exists('out.las')


@pytest.mark.parametrize('options', [{'relabel': [1]}, {'trust_ground': True}, {'report': True}])
def test_what_needs_classes_or_an_output(model, options):
    np.save('bare.npy', CLOUD.xyz)
    for cloud in (CLOUD.xyz, 'bare.npy'):
        with pytest.raises(InputError, match=r'need a file|has no classes|needs an `output`'):
            model.predict(cloud, **options)


def test_a_model_with_other_meanings_for_1_and_2_must_be_told():
    with pytest.raises(InputError, match="1 is 'floor'"):
        Controls(Request.of(classes=2), ROOM)
    with pytest.raises(InputError, match="2 is 'wall'"):
        Controls(Request.of(height_above_ground=True), ROOM)
    controls = Controls(
        Request.of(classes=2, other=9, height_above_ground=True, ground_codes=1), ROOM
    )
    assert controls.written_codes == [2, 9] and controls.is_ground.tolist() == [False, True, False]
