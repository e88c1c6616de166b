"""PDAL opens what we write, and finds the right values there."""

import io
import os
import shutil
import subprocess

import laspy
import numpy as np
import pytest

from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, open_cloud, write_las
from cfsa_seg.synthetic import corridor

XYZ = np.random.default_rng(0).uniform(0, 50, (50, 3)).round(2)
ROWS = ''.join(f'{x},{y},{z}\n' for x, y, z in XYZ)


@pytest.fixture(scope='module')
def pdal():
    program = shutil.which('pdal')
    if program is None:
        stop = pytest.fail if os.environ.get('CI') else pytest.skip
        stop('these tests need pdal on PATH')

    def run(*arguments):
        offline = os.environ | {'PROJ_NETWORK': 'OFF'}
        command = [program, *map(str, arguments)]
        done = subprocess.run(command, env=offline, capture_output=True, text=True)
        assert (done.returncode, done.stderr) == (0, '')
        return done.stdout

    return run


def points_in(pdal, path, *options):
    text = pdal('translate', path, 'STDOUT', '-w', 'text', '--writers.text.precision=4', *options)
    return np.genfromtxt(io.StringIO(text), delimiter=',', names=True, case_sensitive='lower')


def check_copy(pdal, source, name, *options, label='label', no_height=np.nan):
    file, output = open_cloud(source), source.parent / 'out' / name
    rows = np.arange(50)
    heights = np.where(rows == 7, np.nan, rows - 2.5).astype('f4')
    extra = {'probability_2': np.full(50, 1e-9, 'f4'), 'HeightAboveGround': heights}
    file.write_labelled(output, rows % 10, rows / 100, extra=extra)
    found = points_in(pdal, output, *options)
    np.testing.assert_allclose(found['x'], file.read().xyz[:, 0], atol=1e-3, rtol=0)
    np.testing.assert_array_equal(found[label], rows % 10)
    np.testing.assert_allclose(found['confidence'], rows / 100)
    np.testing.assert_allclose(found['heightaboveground'], np.where(rows == 7, no_height, heights))


@pytest.mark.parametrize('name', ['a.las', 'a.laz'])
@pytest.mark.parametrize(
    ('version', 'point_format'),
    [
        ('1.0', 0),
        ('1.1', 1),
        ('1.2', 2),
        ('1.3', 3),
        ('1.4', 1),
        ('1.4', 6),
        ('1.4', 7),
        ('1.4', 8),
    ],
)
def test_las(pdal, make_las, version, point_format, name):
    source = make_las('in.las', version, point_format, xyz=XYZ, wkt_bit=point_format >= 6)
    options = [] if version == '1.4' else ['--readers.las.use_eb_vlr=true']
    check_copy(pdal, source, name, *options, label='classification')


@pytest.mark.parametrize(
    'kind',
    ['ply:ascii', 'ply:binary_little_endian', 'ply:binary_big_endian', 'pcd:ascii', 'pcd:binary'],
)
def test_ply_and_pcd(pdal, save_table, points, kind):
    points['x'] -= 627285  # PDAL holds a PCD's coordinates as float32.
    source = save_table(points, kind)
    check_copy(pdal, source, source.name, no_height=-9999 if 'ascii' in kind else np.nan)


NAMES = 'x,y,z,label,confidence,probability_2,HeightAboveGround'


@pytest.mark.parametrize(
    ('source', 'text', 'name', 'options'),
    [
        ('a.csv', f'"X","Y","Z"\n{ROWS}', 'a.csv', []),
        ('a.txt', f'X;Y;Z\n{ROWS}'.replace(',', ';').replace('\n', '\r\n'), 'a.txt', []),
        ('a.pts', f'50\n{ROWS}'.replace(',', ' '), 'a.txt', []),
        ('a.xyz', f'x,y,z\n{ROWS}', 'a.xyz', ['-r', 'text']),
        ('a.csv', ROWS, 'a.csv', ['--readers.text.skip=1', f'--readers.text.header={NAMES}']),
    ],
    ids=['quoted', 'windows', 'pts', 'xyz', 'unnamed'],
)
def test_tables(pdal, tmp_path, source, text, name, options):
    (tmp_path / source).write_bytes(text.encode())
    check_copy(pdal, tmp_path / source, name, *options, no_height=-9999)


def test_queries_of_pdal_s_own_copc(pdal, tmp_path):
    """It has too many points for one node."""
    random = np.random.default_rng(0)
    xyz = random.uniform(0, (300, 300, 2), (150_000, 3))
    write_las(tmp_path / 'a.las', Cloud(xyz, {}, None))
    pdal('translate', tmp_path / 'a.las', source := tmp_path / 'a.copc.laz')
    file, output = open_cloud(source), tmp_path / 'out' / 'a.copc.laz'
    x = file.read().xyz[:, 0]
    file.write_labelled(output, x // 50, extra={'HeightAboveGround': x})
    for query in ('bounds=([140,160],[0,30])', 'resolution=50'):
        options = [f'--readers.copc.{query}', '--writers.text.keep_unspecified=false']
        before = points_in(pdal, source, *options, '--writers.text.order=X,Y,Z')
        names = 'X,Y,Z,Classification,HeightAboveGround'
        after = points_in(pdal, output, *options, f'--writers.text.order={names}')
        assert 0 < len(before) < len(xyz)
        assert sorted(before.tolist()) == sorted(after[['x', 'y', 'z']].tolist())
        assert (after['classification'] == after['x'] // 50).all()
        np.testing.assert_allclose(after['heightaboveground'], after['x'], atol=1e-3)


def test_every_option_at_once_from_copc_to_copc(pdal, tmp_path):
    write_las(tmp_path / 'a.laz', corridor(5, (60, 40), 2, 1, 'village'))
    pdal('translate', tmp_path / 'a.laz', source := tmp_path / 'a.copc.laz')
    options = '--relabel 0-6 --keep 1 --classes 3-6 --map-codes 6=66 --trust-ground --report '
    options += '--height-above-ground --confidence --probabilities'
    assert main(['predict', str(source), '-o', str(tmp_path / 'out'), *options.split()]) == 0
    written = laspy.read(output := tmp_path / 'out' / 'a.copc.laz')
    found = points_in(pdal, output, '-r', 'copc')
    assert sorted(found['classification']) == sorted(written.classification)
    for name in written.point_format.extra_dimension_names:
        np.testing.assert_allclose(np.sort(found[name.lower()]), np.sort(written[name]), atol=1e-4)
