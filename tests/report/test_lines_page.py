import re
from dataclasses import replace

import numpy as np
import pytest

from cfsa_seg.powerline.results import Encroachment, Findings, Survey, Tower, Unchecked, Wire
from cfsa_seg.report.lines_page import write_page

pytestmark = pytest.mark.filterwarnings('error')

ORIGIN = np.array([627_000.0, 4_841_000, 100])
STEP = np.array([240.0, 180, 0])  # From one tower to the next: 300 m.
SURVEY = Survey(['a.laz'], 'A grid', 'ft', 'ft', 1000, 3, lambda xyz: xyz / 0.3048)
HOSTILE = '<img src=x onerror=alert(1)>"</title></svg>{{ 7*7 }}&amp;é'


def wire(span, number, height):
    """It hangs 8 m below `height` in the middle, over level ground."""
    share = np.linspace(0, 1, 101)
    curve = ORIGIN + np.outer(span - 1 + share, STEP)
    curve[:, 2] += height - 32 * share * (1 - share)
    return Wire(
        f'W{number}', f'S{span}', 'L1', (f'T{span}', f'T{span + 1}'), height > 30, curve,
        ground=np.full(101, ORIGIN[2]), length=300.6, catenary_constant=1406, sag=8, swing=0,
        fit_error=0.03, bundle_radius=0, points=900, longest_gap=2, least_height=height - 8,
        least_height_at=curve[50],
    )  # fmt: skip


def tree(number, under, distance):
    spot = under.curve[25]
    return Encroachment(
        f'E{number}', 5, 'high vegetation', spot - (0, 0, distance), spot, distance, distance, 0,
        under.name, under.span, along=75, points=40, file='a.laz',
    )  # fmt: skip


def line_of(spans):
    """A tree in every span, the nearest in the last, and one wire that was not fitted."""
    towers = [Tower(f'T{n + 1}', ORIGIN + n * STEP, 36, 'L1', n + 1, 'a') for n in range(spans + 1)]
    wires = [wire(n // 2 + 1, n + 1, (25, 35)[n % 2]) for n in range(2 * spans)]
    trees = [tree(n + 1, under, 1 + 3 * n / spans) for n, under in enumerate(wires[-2::-2])]
    lost = Unchecked('U1', 'too few points to fit', ORIGIN - STEP / 2, ORIGIN, 12, 'a.laz')
    return Findings(SURVEY, 5.0, towers, wires, trees, [lost])


@pytest.fixture
def show(tmp_path, visit):
    def show(findings):
        write_page(findings, tmp_path / 'report.html')
        return visit(tmp_path / 'report.html')

    return show


def is_in_sight(page, selector):
    return 0 <= page.locator(selector).bounding_box()['y'] < page.viewport_size['height']


def test_the_first_screen_has_all_that_one_signs_for(show):
    page = show(line_of(3))
    summary = page.inner_text('#summary')
    for fact in [
        '3 objects within 5 m',
        'E1, high vegetation, at 1.00 m in span S3',
        '1 place could not be checked',
        'as flown, not at its hottest',
        '6 wires in 3 spans, 0.90 km in all, with 4 towers',
        '17.00 m over the ground',
    ]:
        assert fact in summary
    assert is_in_sight(page, '.signature') and is_in_sight(page, '#unchecked')
    assert 'too few points' in page.text_content('#U1')
    kinds = ('span', 'tower', 'object', 'unchecked')
    assert [page.locator(f'.map .{kind}').count() for kind in kinds] == [3, 4, 3, 1]


def test_findings_are_nearest_first_in_the_files_own_units_and_lead_to_their_spans(show):
    page = show(line_of(3))
    assert page.locator('#findings td b').all_text_contents() == ['1.00', '2.00', '3.00']
    place = [float(text) for text in page.locator('#E1 td').all_text_contents()[7:10]]
    assert place == pytest.approx((ORIGIN + 2.25 * STEP + (0, 0, 18)) / 0.3048, abs=0.006)
    assert not is_in_sight(page, '#S3')
    page.click('#E1 a')
    assert is_in_sight(page, '#S3')
    page.click('#S3 .object circle >> nth=0')
    assert is_in_sight(page, '#E1')


def test_a_profile_puts_a_tree_where_its_axes_say(show):
    page = show(line_of(1))
    page.locator('#S1').scroll_into_view_if_needed()

    def number(selector, name):
        return float(page.locator(f'#S1 {selector}').first.get_attribute(name))

    def tick(kind, text, name):
        return number(f'text.{kind}:text-is("{text}")', name)

    along = np.interp(75, [50, 100], [tick('middle', text, 'x') for text in (50, 100)])
    height = np.interp(118, [110, 120], [tick('end', text, 'y') for text in (110, 120)])
    assert number('circle', 'cx') == pytest.approx(along, abs=0.2)
    assert number('circle', 'cy') == pytest.approx(height, abs=0.2)
    assert page.locator('#S1 .wire polyline').first.bounding_box()['width'] > 700


@pytest.mark.parametrize(
    ('emptied', 'verdict', 'is_green'),
    [
        ('encroachments unchecked', 'No object is within 5 m of a wire', True),
        ('encroachments', 'of the wires that could be fitted', False),
        ('encroachments wires', 'No wire could be fitted', False),
        ('encroachments wires unchecked', 'No wire could be fitted', False),
        ('encroachments wires unchecked towers', 'No power line found', False),
    ],
)
def test_only_a_line_that_was_all_checked_is_called_clear(tmp_path, emptied, verdict, is_green):
    findings = replace(line_of(1), **{name: [] for name in emptied.split()})
    write_page(findings, tmp_path / 'report.html')
    text = (tmp_path / 'report.html').read_text('utf-8')
    assert verdict in text
    assert ('verdict good' in text) == is_green


@pytest.mark.parametrize(('unknown', 'stretches'), [(slice(30, 40), 2), (slice(None), 0)])
def test_ground_that_was_not_seen_is_not_drawn(tmp_path, unknown, stretches):
    cut = replace(wire(1, 1, 25), towers=('T1', None))
    cut.ground[unknown] = np.nan
    if not stretches:
        cut = replace(cut, least_height=np.nan, least_height_at=np.full(3, np.nan))
    write_page(replace(line_of(1), wires=[cut]), tmp_path / 'report.html')
    text = (tmp_path / 'report.html').read_text('utf-8')
    assert text.count('<polygon') == stretches
    assert '1 span seen only in part' in text and 'from T1 to a cut end' in text
    assert not re.search(r'\bnan\b', text)


def test_a_span_names_the_wire_in_it_that_was_not_fitted(show):
    ends = (ORIGIN + n * STEP + (0, 6, 20) for n in (1, 2))
    page = show(replace(line_of(3), unchecked=[Unchecked('U1', 'too few', *ends, 9, 'a.laz')]))
    assert [page.locator(f'#S{n} a[href="#U1"]').count() for n in (1, 2, 3)] == [0, 1, 0]


def test_names_stay_text(show):
    findings = line_of(1)
    undecodable = 'b\udcff.laz'
    page = show(
        replace(
            findings,
            survey=replace(SURVEY, files=[HOSTILE, undecodable] * 3, crs=HOSTILE),
            encroachments=[replace(findings.encroachments[0], file=HOSTILE, class_name=HOSTILE)],
            unchecked=[replace(findings.unchecked[0], file=HOSTILE)],
        )
    )
    assert page.title().endswith(HOSTILE)
    assert page.get_attribute('#E1', 'title') == HOSTILE
    for part in ('#summary dl', '.verdict.bad', '#U1', '#E1', '#files'):
        assert HOSTILE in page.text_content(part)
    assert page.locator('img, script').count() == 0


def test_a_long_line_has_map_sheets_and_a_size_in_proportion(tmp_path, show):
    write_page(line_of(30), tmp_path / 'short.html')
    page = show(line_of(300))
    sizes = [(tmp_path / name).stat().st_size for name in ('short.html', 'report.html')]
    assert sizes[1] < 10 * sizes[0] and sizes[1] < 300 * 8000
    on_sheets = page.locator('.sheet .span title').all_text_contents()
    assert set(on_sheets) == {f'S{number}' for number in range(1, 301)}
    assert len(on_sheets) < 2 * 300
    page.click('#E250 a')
    assert is_in_sight(page, '#S51')
    page.click('#S51 h3 a')
    assert page.locator('.sheet:target a[href="#S51"]').count() == 1
    links = page.eval_on_selector_all('a', 'all => all.map(a => a.getAttribute("href"))')
    assert set(links) <= set(page.eval_on_selector_all('[id]', 'all => all.map(e => "#" + e.id)'))


def test_printing_fits_the_paper_and_leaves_no_span_out(show):
    page = show(line_of(8))
    page.emulate_media(media='print')
    page.set_viewport_size({'width': 680, 'height': 1000})  # A4, less its margins.
    assert page.evaluate('document.documentElement.scrollWidth') <= 680
    assert 'W16' in page.inner_text('#S8')
    assert 5 <= len(re.findall(rb'/Type /Page\b', page.pdf(format='A4'))) <= 7
