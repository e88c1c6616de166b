"""A damaged file is read and copied consistently, or refused in one line."""

import os
import random

import laspy
import numpy as np
import pyproj
import pytest

from cfsa_seg.errors import InputError
from cfsa_seg.io import open_cloud

ROUNDS = int(os.environ.get('CFSA_FUZZ_ROUNDS', 80))
SNIPPETS = [b'\xff\xff\xff\x7f', bytes(4), b'999999999999', *(bytes([c]) for c in b'\n\r "#,;-0')]

pytestmark = pytest.mark.filterwarnings('error')


def damage(data, rng):
    data = bytearray(data)
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(min(len(data), rng.choice([130, 500, len(data)])))
        snippet = rng.choice([*SNIPPETS, *(rng.randbytes(1) for _ in range(6))])
        data[at : at + rng.choice([len(snippet)] * 4 + [0, 5])] = snippet
    return data[: rng.randrange(len(data))] if rng.random() < 0.1 else data


def fuzz(path):
    original, output = path.read_bytes(), path.with_stem('out')
    if path.suffix == '.pts':
        output = output.with_suffix('.txt')
    for seed in range(ROUNDS):
        path.write_bytes(damage(original, random.Random(seed)))
        try:
            file = open_cloud(path)
            cloud = file.read()
            labels = np.arange(len(cloud.xyz)) % 30
            file.write_labelled(output, labels, labels / 30)
        except InputError as error:
            assert str(error).startswith(str(path)) and '\n' not in str(error), seed
            continue
        withheld = False if cloud.withheld is None else cloud.withheld
        expected = np.where(withheld, cloud.labels, labels)
        copy = open_cloud(output).read()
        np.testing.assert_array_equal(copy.xyz, cloud.xyz, f'seed {seed}')
        np.testing.assert_array_equal(copy.labels, expected, f'seed {seed}')


def test_tables(points, save_table, table_kind):
    fuzz(save_table(points[:8], table_kind))


@pytest.mark.parametrize('text', ['//X;Y;Z;n\n1,5;2;3;"a"\n4;5;6;\n', '2\n1.5 2 3\n4 5 6\n'])
def test_text(tmp_path, text):
    (tmp_path / 'in.pts').write_text(text)
    fuzz(tmp_path / 'in.pts')


@pytest.mark.parametrize('name', ['in.las', 'in.laz'])
@pytest.mark.parametrize('version, point_format', [('1.2', 3), ('1.4', 7)])
def test_las(make_las, name, version, point_format):
    more = {'vlrs': laspy.vlrs.geotiff.create_geotiff_projection_vlrs(pyproj.CRS(2263))}
    if version == '1.4':
        more = {'evlrs': [laspy.VLR('survey', 1, '', b'note')]}
    extra = [laspy.ExtraBytesParams('echo', 'u2')]
    fuzz(make_las(name, version, point_format, count=8, extra=extra, **more))
