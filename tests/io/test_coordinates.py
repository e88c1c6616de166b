import struct

import laspy
import numpy as np
import pyproj
import pytest

from cfsa_seg.errors import InputError
from cfsa_seg.io import ReadOptions, open_cloud, read_labels

US_FOOT = 1200 / 3937
LOCAL = np.random.default_rng(0).uniform(0, [200, 200, 30], (200, 3))
SURVEY = np.add(LOCAL, [500_000, 6_650_000, 100])  # In UTM zone 32, at 60 degrees north.


def wkt(crs, version='WKT1_GDAL', key=('LASF_Projection', 2112)):
    return laspy.VLR(*key, '', pyproj.CRS(crs).to_wkt(version).encode() + b'\0')


def nested_heights(size=US_FOOT):
    plan = pyproj.CRS(26918).to_wkt('WKT1_ESRI')
    heights = f'VERTCS["NAVD_1988",VDATUM["NAVD_1988"],UNIT["Foot_US",{size}]]'
    return laspy.VLR('LASF_Projection', 2112, '', f'{plan[:-1]},{heights}]'.encode())


def geo_keys(keys):
    entries = [(1, 1, 0, len(keys)), *((key, 0, 1, value) for key, value in keys.items())]
    return laspy.VLR(
        'LASF_Projection', 34735, '', b''.join(struct.pack('<4H', *e) for e in entries)
    )


def survey_in(code):
    transformer = pyproj.Transformer.from_crs(32632, code, always_xy=True)
    return np.stack(transformer.transform(*SURVEY.T), axis=1)


@pytest.mark.parametrize(
    'records, horizontal, vertical',
    [
        ([wkt('EPSG:2992')], 0.3048, 0.3048),
        ([wkt('EPSG:2263', 'WKT2_2019')], US_FOOT, US_FOOT),
        ([wkt('EPSG:2991+6360')], 1, US_FOOT),
        ([wkt('EPSG:2263+5703')], US_FOOT, 1),
        ([wkt('EPSG:2263'), geo_keys({4099: 9001})], US_FOOT, 1),
        ([geo_keys({1024: 1, 3072: 2263})], US_FOOT, US_FOOT),
        ([geo_keys({1024: 1, 3072: 32104, 3076: 9003})], US_FOOT, US_FOOT),
        ([geo_keys({1024: 1, 2048: 4269, 3072: 32767, 3076: 9002, 4099: 9001})], 0.3048, 1),
        ([geo_keys({1024: 1, 3072: 26915, 4096: 6360})], 1, US_FOOT),
        ([wkt('EPSG:2263', 'WKT2_2019', ('LASF_Projection', 4224))], US_FOOT, US_FOOT),
        ([wkt('EPSG:2263', key=('liblas', 2112))], US_FOOT, US_FOOT),
        ([nested_heights()], 1, US_FOOT),
        ([nested_heights(size=1.0)], 1, US_FOOT),
        ([geo_keys({1024: 1, 3072: 32767}), wkt('EPSG:2263')], US_FOOT, US_FOOT),
    ],
)
def test_units_come_from_the_crs(make_las, records, horizontal, vertical):
    path = make_las(xyz=SURVEY / [horizontal, horizontal, vertical], vlrs=records)
    file = open_cloud(path)
    np.testing.assert_allclose(file.read().xyz, SURVEY, rtol=0, atol=0.006)
    np.testing.assert_allclose(file.to_file_coordinates(file.read().xyz), laspy.read(path).xyz)


@pytest.mark.parametrize(
    'code, record, scale',
    [
        (4326, wkt('EPSG:4326'), [1e-8, 1e-8, 1e-3]),
        (4326, wkt('EPSG:4326+5773'), [1e-8, 1e-8, 1e-3]),
        (4326, wkt('EPSG:4979', 'WKT2_2019'), [1e-8, 1e-8, 1e-3]),
        (4326, geo_keys({1024: 2, 2048: 32767}), [1e-8, 1e-8, 1e-3]),
        (4326, wkt('EPSG:4047', 'WKT2_2019'), [1e-8, 1e-8, 1e-3]),
        (4978, wkt('EPSG:4978'), 1e-3),
        (4978, geo_keys({1024: 3, 2048: 4326}), 1e-3),
        (3857, wkt('EPSG:3857'), 1e-3),
        (3395, geo_keys({1024: 1, 3072: 3395, 3076: 9001}), 1e-3),
    ],
)
def test_adjacent_files_are_projected_alike(make_las, code, record, scale):
    for half in (LOCAL[:, 0] < 100, LOCAL[:, 0] >= 100):
        path = make_las(xyz=survey_in(code)[half], scale=scale, evlrs=[record])
        xyz = np.concatenate([chunk.xyz for chunk in open_cloud(path).chunks(7)])
        np.testing.assert_allclose(xyz, SURVEY[half], rtol=0, atol=0.005)
        error = open_cloud(path).to_file_coordinates(xyz) - laspy.read(path).xyz
        assert (np.abs(error) < np.array(scale) / 2).all()


@pytest.mark.parametrize('code, cause', [(4326, 'degrees'), (4978, 'geocentric')])
def test_evident_degrees_and_geocentric_are_refused(tmp_path, code, cause):
    path = tmp_path / 'a.npy'
    np.save(path, survey_in(code))
    with pytest.raises(InputError, match=f'a.npy: .*{cause}.*--units'):
        next(open_cloud(path).chunks(1))
    np.testing.assert_array_equal(open_cloud(path, ReadOptions('m')).read().xyz, survey_in(code))


@pytest.mark.parametrize(
    'xyz',
    [
        LOCAL / 1000 + [5, 3, 0],  # A small object.
        LOCAL * [0.001, 0.001, 0.3] + [5, 3, 0],  # A pole.
        LOCAL * [0, 0, 1] + [5, 3, 0],
        np.ones((20, 3)),
        np.vstack([LOCAL / 400 + [50, 30, 0], [50, 30, 1000]]),
        LOCAL + np.array([300_000, 6_365_000, 0]),  # An Earth radius north.
    ],
)
def test_odd_local_clouds_are_metres(tmp_path, xyz):
    np.save(tmp_path / 'a.npy', xyz)
    np.testing.assert_array_equal(open_cloud(tmp_path / 'a.npy').read().xyz, xyz)


@pytest.mark.parametrize(
    'record',
    [
        wkt('EPSG:4326'),
        laspy.VLR('LASF_Projection', 2112, '', b'PROJCS["cut sho'),
        geo_keys({1024: 1, 3072: 32767, 3074: 15304}),
    ],
)
def test_an_unusable_crs_needs_units_but_not_for_labels(make_las, record):
    path = make_las(xyz=SURVEY, vlrs=[record])
    with pytest.raises(InputError, match=r'CRS.*--units'):
        open_cloud(path).read()
    assert next(read_labels(path, zero_is_class=True)).tolist() == [0] * 200
    xyz = open_cloud(path, ReadOptions('ft')).read().xyz
    np.testing.assert_allclose(xyz, SURVEY * 0.3048, rtol=0, atol=0.01)


@pytest.mark.parametrize('wkt_bit, unit', [(True, 1), (False, US_FOOT)])
def test_the_header_says_which_crs_counts(make_las, wkt_bit, unit):
    records = [wkt('EPSG:26918+5703'), geo_keys({1024: 1, 3072: 2263})]
    path = make_las(xyz=SURVEY, point_format=1, vlrs=records, wkt_bit=wkt_bit)
    np.testing.assert_allclose(open_cloud(path).read().xyz, SURVEY * unit, rtol=0, atol=0.006)


@pytest.mark.parametrize(
    'crs, stated, horizontal, vertical',
    [
        (None, {'z_units': 'ft'}, 1, 0.3048),
        ('EPSG:26918', {'units': 'ft'}, 0.3048, 0.3048),
        ('EPSG:26918', {'z_units': 'ft'}, 1, 0.3048),
        ('EPSG:26918+5703', {'units': 'ft'}, 0.3048, 0.3048),
        ('EPSG:26918+6360', {'units': 'cm'}, 0.01, US_FOOT),
        ('EPSG:2263+6360', {'units': 'm', 'z_units': 'mm'}, 1, 0.001),
        ('EPSG:4326', {'units': 'm'}, 1, 1),
    ],
)
def test_the_users_units_win(make_las, crs, stated, horizontal, vertical):
    local = LOCAL / 4  # Small enough to pass for degrees.
    path = make_las(xyz=local, vlrs=[wkt(crs)] if crs else [])
    xyz = open_cloud(path, ReadOptions(**stated)).read().xyz
    np.testing.assert_allclose(xyz / [horizontal, horizontal, vertical], local, rtol=0, atol=0.006)


@pytest.mark.parametrize('options', [ReadOptions(z_units='ft'), ReadOptions(units='ft')])
def test_degrees_with_heights_in_feet(make_las, options):
    stored = survey_in(4326) / [1, 1, 0.3048]
    path = make_las(xyz=stored, scale=[1e-8, 1e-8, 1e-3], vlrs=[wkt('EPSG:4326')])
    np.testing.assert_allclose(open_cloud(path, options).read().xyz, SURVEY, rtol=0, atol=0.005)


@pytest.mark.parametrize(
    'header, horizontal, vertical',
    [
        ('X [cm],Y [cm],Z [cm]', 0.01, 0.01),
        ('Easting (ft),Northing (ft),Elevation', 0.3048, 0.3048),
        ('X (US survey feet),Y (ftUS),Z (in metres NAVD88)', US_FOOT, 1),
        ('X (UTM),Y (UTM),Z (NAVD88)', 1, 1),
        ('x (km),y (km),z (mm)', 1000, 0.001),
        ('x,y,z\nm,m,ft', 1, 0.3048),
    ],
)
def test_units_in_a_header(tmp_path, header, horizontal, vertical):
    path = tmp_path / 'a.csv'
    path.write_text(f'{header}\n100,200,300\n')
    expected = [[100 * horizontal, 200 * horizontal, 300 * vertical]]
    np.testing.assert_allclose(open_cloud(path).read().xyz, expected)
    open_cloud(path).write_labelled(tmp_path / 'b.csv', [2])
    np.testing.assert_allclose(open_cloud(tmp_path / 'b.csv').read().xyz, expected)
    assert open_cloud(path, ReadOptions('m', z_units='m')).read().xyz.tolist() == [[100, 200, 300]]


@pytest.mark.parametrize('header', ['x,y,z (ft)', 'x (m),y (ft),z', 'lon (deg),lat (°),z (m)'])
def test_unclear_units_in_a_header_are_refused(tmp_path, header):
    (tmp_path / 'a.csv').write_text(f'{header}\n10,20,30\n', 'utf-8')
    with pytest.raises(InputError, match=r'a\.csv: .*--units'):
        open_cloud(tmp_path / 'a.csv').read()
