import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cfsa_seg.powerline.catenary import fit_catenary


@settings(max_examples=40, deadline=None, derandomize=True, database=None)
@given(
    span=st.floats(30, 1200),
    sag_share=st.floats(0.015, 0.08),
    slope=st.floats(-0.7, 0.7),
    heading=st.floats(0, 6.28),
    swing=st.floats(-35, 35),
)
def test_a_fit_gives_back_the_wire(exact_catenary, span, sag_share, slope, heading, swing):
    rng, constant = np.random.default_rng(0), span / (8 * sag_share)
    direction = np.array([np.cos(heading), np.sin(heading)])
    start = np.array([627_285.0, 4_841_948.0, 900.0])
    end = start + span * np.append(direction, slope)
    shares = np.linspace(0, 1, 401)
    exact = exact_catenary(start, end, constant, shares, swing)
    seen = exact[(shares < 0.3) | (shares > 0.5)]

    curve = fit_catenary(seen + rng.normal(0, 0.02, seen.shape), direction, noise=0.02)

    first, last = curve.along(exact[[0, -1]])
    chord = (end - start) / np.linalg.norm(end - start)
    droop = (exact - start) - np.outer((exact - start) @ chord, chord)
    load_across_chord = np.sqrt(1 - (chord[2] * np.cos(np.radians(swing))) ** 2)
    sag = np.linalg.norm(droop, axis=1).max() / load_across_chord
    assert np.abs(curve.residuals(exact)).max() < 0.03
    assert curve.sag(first, last) == pytest.approx(sag, abs=0.03)
    assert curve.constant == pytest.approx(constant, rel=0.04)
    assert np.degrees(curve.swing) == pytest.approx(swing, abs=2)

    probes = exact[::40] + rng.normal(0, 3, (11, 3))
    fine = exact_catenary(start, end, constant, np.linspace(0, 1, 40_000), swing)
    nearest = curve.at(curve.nearest(probes, first, last))
    distances = np.linalg.norm(probes[:, None] - fine, axis=2).min(axis=1)
    assert np.linalg.norm(probes - nearest, axis=1) == pytest.approx(distances, abs=0.04)
