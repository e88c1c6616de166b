"""What `predict` says: a line for each file, and a closing account."""

from collections import Counter
from collections.abc import Iterable

from ..inference.census import Summary
from ..inference.ground_surface import REACH
from ..listing import some_of
from ..ranks import Place
from ..survey.plan import Plan
from ..survey.run import Outcome
from . import report_error

_CODES_SHOWN = 20


def report(outcomes: Iterable[Outcome], plan: Plan, place: Place) -> int:
    """Print each outcome as it comes, then the account. Return the exit code."""
    done = skipped = failed = 0
    points = changed = without_height = 0
    replaced: Counter[int] = Counter()
    for outcome in outcomes:
        if outcome.summary is None:
            report_error(outcome.fault or '')
            failed += 1
            continue
        replaced += outcome.summary.replaced
        points += outcome.summary.points
        changed += outcome.summary.changed
        without_height += outcome.summary.without_height
        if outcome.was_skipped:
            _say(f'{outcome.tile.output}: already done')
            skipped += 1
        else:
            _say(f'{outcome.tile.output}: {_describe(outcome.summary)}')
            done += 1

    if done + skipped > 1:
        _say(f'Points: {changed:,} of {points:,} changed')
    if without_height:
        _say(f'No height for {without_height:,} points, which are over {REACH:g} m from any ground')
    if plan.own_results:
        _say(f'Left out, as earlier results: {some_of(plan.own_results)}')
    if plan.passed_over:
        _say(f'Passed over, as no point clouds that we read: {some_of(plan.passed_over)}')
    if replaced:
        _say(f'Replaced codes that the model has no class for: {_codes(replaced)}; see --keep')
    account = f'{done:,} done, {skipped:,} skipped as up to date, {failed:,} failed'
    if place.size > 1:
        share = f'{done + skipped + failed:,} of {len(plan.tiles):,} files'
        _say(f'Rank {place.rank} of {place.size} had only its share, {share}: {account}')
    else:
        _say(f'Files: {account}')
    return 1 if failed else 0


def _describe(summary: Summary) -> str:
    parts = [f'{summary.points:,} points']
    if summary.not_finite:
        parts.append(f'{summary.not_finite:,} without a position left as they were')
    if summary.withheld:
        parts.append(f'{summary.withheld:,} withheld left as they were')
    parts.append(f'{summary.changed:,} changed')
    if summary.without_height:
        parts.append(f'{summary.without_height:,} too far from ground to have a height')
    return ', '.join(parts)


def _codes(counts: Counter[int]) -> str:
    parts = [f'{code} ({n:,} points)' for code, n in sorted(counts.most_common(_CODES_SHOWN))]
    if len(counts) > _CODES_SHOWN:
        parts.append(f'{len(counts) - _CODES_SHOWN:,} rarer codes')
    return ', '.join(parts)


def _say(line: str) -> None:
    print(f'{line}\n', end='', flush=True)  # In one write, so that the lines of ranks do not mix.
