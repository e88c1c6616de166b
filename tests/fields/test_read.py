import numpy as np
import pytest

from cfsa_seg import InputError
from cfsa_seg.fields import COLOURS, RETURNS, FieldSet
from cfsa_seg.io import Cloud


def scaled(fields, count=None, **columns):
    count = count or len(next(iter(columns.values())))
    table, observer = fields.read(Cloud(np.zeros((count, 3)), columns, None)), fields.observer()
    observer.observe(table)
    fields.scale(table, observer.statistics())
    return table


@pytest.mark.parametrize('factor', [1 / 255, 1, 256, 257])
def test_colour_depth(factor):
    colours = np.random.default_rng(0).integers(256, size=(500, 3))
    table = scaled(FieldSet(COLOURS), **dict(zip(COLOURS, colours.T * factor)))
    np.testing.assert_allclose(table, colours / 255, atol=1e-6)


def test_intensity_scale_and_glints():
    values, fields = np.random.default_rng(0).random(5000), FieldSet(['intensity'])
    other = values * 4000 - 2048
    other[:3] = 65535
    np.testing.assert_allclose(
        scaled(fields, intensity=other)[3:], scaled(fields, intensity=values)[3:], atol=0.01
    )


def test_any_field_has_its_own_scaling_and_keeps_its_precision():
    fields = FieldSet(['gps_time', 'ndvi'], scaling={'gps_time': [3e8, 0.5]})
    table = scaled(fields, gps_time=3e8 + np.array([0.25, np.nan]), ndvi=np.array([-0.5, 0]))
    assert table.tolist() == [[0.5, -0.5], [0, 0]]


def test_returns_count_the_others_of_the_pulse_and_may_be_missing():
    fields = FieldSet(derived=list(RETURNS))
    number, total = np.array([[1, 1, 2, 9, 0, 3], [1, 2, 3, 15, 0, 1]], np.uint8)
    table = scaled(fields, return_number=number, number_of_returns=total)
    assert table.tolist() == [[0, 0], [0, 1], [1, 1], [3, 3], [0, 0], [0, 0]]
    assert scaled(fields, count=2).tolist() == [[0, 0], [0, 0]]


def test_an_unknown_derived_field_is_refused_with_the_known_ones():
    with pytest.raises(InputError, match=r'slope is none of .*height_720'):
        FieldSet(derived=['slope'])


@pytest.mark.parametrize(
    ('name', 'centre', 'value', 'is_blank'),
    [
        ('nir', 900, 0, True),
        ('nir', 900, 900, False),
        ('nir', 0, 0, False),  # The model learnt from zeros.
        ('ndvi', 0.5, np.nan, True),
        ('ndvi', 0.5, 0.5, False),
        ('ndvi', 0.5, 0, False),
    ],
)
def test_a_field_that_a_cloud_has_in_name_only(name, centre, value, is_blank):
    fields = FieldSet([name], scaling={name: [centre, 2]})
    observer, columns = fields.observer(), {name: np.full(5, value)}
    observer.observe(fields.read(Cloud(np.zeros((5, 3)), columns, None)))
    assert fields.blank(observer.statistics()) == ([name] if is_blank else [])
    assert (scaled(fields, **columns) == np.nan_to_num((value - centre) / 2)).all()
