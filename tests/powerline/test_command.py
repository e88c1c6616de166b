import subprocess
import sys
import tracemalloc
from dataclasses import replace

import laspy
import numpy as np
import pyogrio
import pyproj
import pytest
import shapely

import cfsa_seg
from cfsa_seg.cli import main
from cfsa_seg.io import Cloud, open_cloud, write_las

OUTPUTS = [
    'encroachments.csv',
    'lines.gpkg',
    'report.html',
    'towers.csv',
    'unchecked.csv',
    'wires.csv',
]


def write_with_crs(path, xyz, labels, epsg, step=0.001):
    header = laspy.LasHeader(version='1.4', point_format=6)
    header.add_crs(pyproj.CRS.from_epsg(epsg))
    header.scales, header.offsets = np.array([step, step, 0.001]), xyz[0].round()
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    las.classification = labels
    las.write(path)
    return path


def numbers(row, *names):
    return [float(row[name]) for name in names]


def refusal(capsys, *arguments):
    assert main(['lines', *map(str, arguments)]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    return line


def test_a_span_across_two_files(one_span, run, tmp_path, capsys):
    cloud = one_span.cloud()
    west = cloud.xyz[:, 0] < 500_140
    (tmp_path / 'in').mkdir()
    for name, part in (('west.laz', west), ('=1+1 <b>é.laz', ~west)):
        write_las(tmp_path / 'in' / name, Cloud(cloud.xyz[part], {}, cloud.labels[part]))
    tables = run(tmp_path / 'in')

    assert sorted(path.name for path in (tmp_path / 'out').glob('[!.]*')) == OUTPUTS
    first, second = tables['towers']
    found = numbers(first, 'base_x_m', 'base_y_m', 'base_z_m', 'height_m')
    assert found == pytest.approx([500_050, 4_000_020, 100, 28], abs=0.3)
    assert (first['order'], first['file'], second['order']) == ('1', 'west.laz', '2')
    span = [row for row in tables['wires'] if (row['from_tower'], row['to_tower']) == ('T1', 'T2')]
    assert [row['kind'] for row in span] == ['conductor'] * 3 + ['shield']
    found = numbers(span[1], 'sag_m', 'least_height_m', 'start_z_m', 'fit_error_m')
    assert found == pytest.approx([5, 17, 122, 0.04], abs=0.04)
    assert float(span[1]['catenary_constant_m']) == pytest.approx(1000, abs=10)
    assert float(span[1]['length_m']) == pytest.approx(200.33, abs=0.3)
    (tree,) = tables['encroachments']
    found = numbers(tree, 'distance_m', 'vertical_m', 'horizontal_m', 'along_m')
    assert found == pytest.approx([3, 3, 0, 100], abs=0.2)
    assert (tree['wire'], tree['file']) == (span[1]['wire'], "'=1+1 <b>é.laz")
    assert '<b>é' not in (tmp_path / 'out' / 'report.html').read_text()
    assert 'towers: 2; spans: 3; wires: 12' in capsys.readouterr().out


@pytest.mark.parametrize(
    ('epsg', 'options', 'metres', 'unit'),
    [(2263, [], 1200 / 3937, 'us_ft'), (32618, ['--units', 'ft'], 0.3048, 'ft')],
)
def test_feet(one_span, run, tmp_path, epsg, options, metres, unit):
    cloud = one_span.cloud()
    tables = run(
        write_with_crs(tmp_path / 'a.las', cloud.xyz / metres, cloud.labels, epsg), *options
    )
    (tree,) = tables['encroachments']
    place = numbers(tree, f'x_{unit}', f'y_{unit}', f'z_{unit}')
    assert place == pytest.approx(np.array([500_150, 4_000_020, 114]) / metres, abs=0.1)
    assert float(tree['distance_m']) == pytest.approx(3, abs=0.05)
    about, _, shapes, _ = pyogrio.raw.read(tmp_path / 'out' / 'lines.gpkg', layer='encroachments')
    assert pyproj.CRS(about['crs']).axis_info[0].unit_conversion_factor == pytest.approx(metres)
    assert shapely.from_wkb(shapes[0]).coords[0] == pytest.approx(place, abs=0.01)


def test_degrees_in_two_utm_zones(one_span, run, tmp_path):
    cloud = one_span.cloud()
    to_degrees = pyproj.Proj(proj='tmerc', lon_0=6, lat_0=50, ellps='WGS84')
    local = cloud.xyz - (500_130, 4_000_020, 0)
    xyz = np.column_stack([*to_degrees(local[:, 0], local[:, 1], inverse=True), local[:, 2]])
    paths = [
        write_with_crs(tmp_path / name, xyz[part], cloud.labels[part], 4326, step=1e-8)
        for name, part in (('a.las', xyz[:, 0] < 6), ('b.las', xyz[:, 0] >= 6))
    ]
    tables = run(*paths)
    assert len(tables['wires']) == 12
    (tree,) = tables['encroachments']
    expected = to_degrees(20, 0, inverse=True)
    assert numbers(tree, 'x_deg', 'y_deg') == pytest.approx(expected, abs=1e-6)
    about = pyogrio.read_info(tmp_path / 'out' / 'lines.gpkg', layer='wires')
    assert (about['crs'], about['geometry_type']) == ('EPSG:4326', 'LineString Z')


def test_mended_copies(one_span, run, tmp_path):
    cloud = one_span.cloud()
    rng = np.random.default_rng(0)
    is_wire, is_tower = cloud.labels == 14, cloud.labels == 15
    withheld = is_wire & (rng.random(len(is_wire)) < 0.02)
    damaged = np.where((is_wire | is_tower) & (rng.random(len(is_wire)) < 0.3), 5, cloud.labels)
    write_las(tmp_path / 'a.laz', replace(cloud, labels=damaged, withheld=withheld))
    assert len(run(tmp_path / 'a.laz', '--mend')['encroachments']) == 1

    mended = open_cloud(tmp_path / 'out' / 'mended' / 'a.laz').read().labels
    height, is_off_line = cloud.xyz[:, 2] - 100, np.abs(cloud.xyz[:, 1] - 4_000_020) > 1
    right = np.where(is_wire & (height > 23) & ~is_off_line, 13, cloud.labels)
    assert (mended == right)[is_wire & ~withheld].mean() > 0.995
    assert (mended == right)[is_tower & (height > 12)].mean() > 0.95
    untouched = withheld | ~(is_wire | is_tower)
    assert (mended[untouched] == damaged[untouched]).all()


def test_withheld_and_noise_points_take_no_part(scene, run, tmp_path):
    made = scene()
    made.line([(-150, 20), (50, 20), (250, 20), (450, 20)])
    for x, code in ((100, 7), (150, 18), (200, 6)):
        made.add(made.rng.random((200, 3)) * 4 + (x, 18, 12), code)
    cloud = made.cloud()
    write_las(tmp_path / 'a.las', replace(cloud, withheld=cloud.labels == 6))
    tables = run(tmp_path / 'a.las')
    assert (len(tables['wires']), tables['encroachments'], tables['unchecked']) == (12, [], [])


def test_no_line_gives_empty_tables_and_says_so(scene, run, tmp_path, capsys):
    made = scene(size=(40, 40))
    made.tree((20, 20), top=12)
    assert not any(run(made.save(tmp_path / 'a.las'), '--mend').values())
    assert 'No power line was found' in capsys.readouterr().out
    assert len(pyogrio.list_layers(tmp_path / 'out' / 'lines.gpkg')) == 4


def test_bad_input_is_refused_in_one_line(scene, tmp_path, capsys):
    cloud, out = scene(size=(20, 20)).cloud(), ['-o', tmp_path / 'out']
    write_las(tmp_path / 'raw.las', replace(cloud, labels=None))
    np.savetxt(tmp_path / 'raw.txt', cloud.xyz)
    for name in ('raw.las', 'raw.txt'):
        line = refusal(capsys, tmp_path / name, *out)
        assert name in line
        assert 'cfsa-seg predict' in line
    a, b = (
        write_with_crs(tmp_path / f'{n}.las', cloud.xyz, cloud.labels, n) for n in (32618, 32619)
    )
    assert '32619.las: its CRS' in refusal(capsys, a, b, *out)
    assert 'at most 50' in refusal(capsys, a, '--clearance', 500, *out)
    assert not list(tmp_path.glob('out/*.csv'))


def test_only_our_own_outputs_are_replaced(scene, run, tmp_path, capsys):
    path = scene(size=(20, 20)).save(tmp_path / 'a.las')
    run(path)
    run(path)
    (tmp_path / 'out' / 'wires.csv').write_text('my notes')
    assert '--overwrite' in refusal(capsys, path, '-o', tmp_path / 'out')
    assert (tmp_path / 'out' / 'wires.csv').read_text() == 'my notes'
    assert run(path, '--overwrite')['wires'] == []


def test_outputs_among_the_inputs_are_not_read_again(scene, run, tmp_path, capsys):
    scene(size=(20, 20)).save(tmp_path / 'a.las')
    for _ in range(2):
        run(tmp_path, '--mend')
        assert 'Files: 1, with 240 points' in capsys.readouterr().out


def test_torch_is_not_imported(scene, tmp_path):
    path = scene(size=(20, 20)).save(tmp_path / 'a.las')
    code = 'import sys, cfsa_seg; cfsa_seg.lines(*sys.argv[1:]); assert "torch" not in sys.modules'
    subprocess.run([sys.executable, '-c', code, path, tmp_path / 'out'], check=True)


def test_memory_does_not_grow_with_the_corridor(scene, tmp_path):
    paths = []
    for tile in range(8):
        made = scene(size=(400, 60), seed=tile)
        made.line(
            [(x, 30) for x in (-100, 100, 300, 500)], phases=[(-5, 22), (5, 22)], shield=False
        )
        made.add(made.on_ground(made.rng.random((60_000, 2)) * made.size), 2)
        cloud = made.cloud()
        paths.append(tmp_path / f'{tile}.las')
        write_las(paths[-1], replace(cloud, xyz=cloud.xyz + (400 * tile, 0, 0)))
    peaks = []
    for count in (2, 8):
        tracemalloc.start()
        findings = cfsa_seg.lines(paths[:count])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
        assert [tower.order for tower in findings.towers] == list(range(1, 2 * count + 1))
        assert len(findings.wires) == 2 * (2 * count + 1)
    assert peaks[1] < 1.3 * peaks[0]
