"""Tables of us against the peers."""

import sys
from collections.abc import Iterator
from pathlib import Path

import clouds
import numpy as np
from harness import Side, race


def _ms(report: dict) -> str:
    return f'{1000 * report["seconds"]:,.{int(report["seconds"] < 0.1)}f}'


def _ratio(theirs: dict, ours: dict) -> str:
    return f'{theirs["seconds"] / ours["seconds"]:.1f}x'


def search(data: Path, scratch: Path, ours: Side, peer: Side) -> Iterator[list]:
    yield ['Cloud', 'Points', 'Ours (ms)', 'pykdtree', 'SciPy', 'Open3D', 'Against the fastest']
    entries = {'ours': (ours, 'search')} | {
        name: (peer, name) for name in ('pykdtree', 'scipy', 'open3d')
    }
    for kind, grid in clouds.GRIDS.items():
        raw = clouds.whole(data, kind)
        for xyz, rounds in (
            (clouds.crop(raw, grid)[:, :3], 9),
            (raw, 5),
            (clouds.repeated(raw, 4_000_000), 3),
        ):
            np.save(path := scratch / f'{kind}{len(xyz)}.npy', np.ascontiguousarray(xyz))
            mine, *others = race(entries, rounds, path=str(path)).values()
            fastest = min(others, key=lambda report: report['seconds'])
            yield [kind, f'{len(xyz):,}', *map(_ms, (mine, *others)), _ratio(fastest, mine)]


def crops(data: Path, scratch: Path, ours: Side, peer: Side) -> Iterator[list]:
    yield [
        'Network',
        'Work',
        'Cloud',
        'Ours (ms)',
        'Open3D-ML',
        'Ratio',
        'Ratio with the default allocator',
        'Share of the arithmetic limit',
    ]
    limit = 2 * 2048**3 / race({'': (ours, 'matrix_product')}, 9, size=2048)['']['seconds']
    untuned = Side(sys.executable, 'our_side.py')
    ours.ask('allocate_as_a_runner')
    entries = {'ours': (ours, 'crop'), 'untuned': (untuned, 'crop'), 'peer': (peer, 'crop')}
    paths = {kind: str(scratch / f'{kind}.npy') for kind in clouds.GRIDS}
    for kind, grid in clouds.GRIDS.items():
        np.save(paths[kind], clouds.crop(clouds.whole(data, kind), grid))
    for variant, name in (('cfsa', 'CFSA, HFF'), ('fee_fsp', 'SA-FEE, SA-FSP')):
        for work in ('inference', 'training step'):
            flop = ours.ask('arithmetic', path=paths['vehicle'], work=work, variant=variant)['flop']
            for kind, path in paths.items():
                mine, plain, theirs = race(
                    entries, 5, path=path, work=work, variant=variant
                ).values()
                ratios = _ratio(theirs, mine), _ratio(theirs, plain)
                share = f'{flop / mine["seconds"] / limit:.0%} of {limit / 1e9:.0f} GFLOP/s'
                yield [name, work, kind, _ms(mine), _ms(theirs), *ratios, share]
        mine, theirs = (
            side.ask('crop', path=path, work='memory', variant=variant)['mebibytes']
            for side in (ours, peer)
        )
        yield [
            name,
            'saved for backward',
            '',
            f'{mine:.0f} MiB',
            f'{theirs:,.0f} MiB',
            f'{theirs / mine:.1f}x',
            '',
            '',
        ]
    untuned.close()


def scans(data: Path, scratch: Path, ours: Side, peer: Side) -> Iterator[list]:
    yield [
        'Cloud',
        'Ours (ms)',
        'Open3D-ML',
        'Ratio',
        'Points through the network',
        "Open3D-ML's",
        'Ratio per pass',
    ]
    for kind, name in (('vehicle', clouds.VEHICLE_SCAN), ('airborne', clouds.AIRBORNE_TILE)):
        arguments = {'path': str(data / name), 'grid': clouds.GRIDS[kind], 'crop_points': 45056}
        mine, theirs = race(
            {'ours': (ours, 'scan'), 'peer': (peer, 'scan')}, 2, **arguments
        ).values()
        ours_seen, peer_seen = mine['network_points'], theirs['network_points']
        per_pass = theirs['seconds'] / peer_seen / (mine['seconds'] / ours_seen)
        yield [
            kind,
            _ms(mine),
            _ms(theirs),
            _ratio(theirs, mine),
            f'{ours_seen:,}',
            f'{peer_seen:,}',
            f'{per_pass:.1f}x',
        ]


def bfloat16(data: Path, scratch: Path, ours: Side, peer: Side) -> Iterator[list]:
    yield ['Precision', 'Shipped model on the airborne tile (ms)', 'Labels changed']
    for precision in ('float32', 'bfloat16'):
        report = race(
            {'': (ours, 'labels_at')}, 3, precision=precision, path=str(data / clouds.AIRBORNE_TILE)
        )['']
        yield [precision, _ms(report), f'{report["changed"]:.2%}']
