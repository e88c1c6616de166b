"""Tables of us against the peers."""

import sys
from collections.abc import Iterator

import clouds
import numpy as np
from harness import Bench, Side, race

MANY_POINTS = 4_000_000
SCAN_CROP_POINTS = 45056  # Open3D-ML's own, for SemanticKITTI.


def _ms(report: dict) -> str:
    return f'{1000 * report["seconds"]:,.{int(report["seconds"] < 0.1)}f}'


def _ratio(theirs: dict, ours: dict) -> str:
    return f'{theirs["seconds"] / ours["seconds"]:.1f}x'


def search(bench: Bench) -> Iterator[list]:
    data, scratch, ours, peer = bench.data, bench.scratch, bench.ours, bench.peer
    yield ['Cloud', 'Points', 'Ours (ms)', 'pykdtree', 'SciPy', 'Open3D', 'Against the fastest']
    entries = {'ours': (ours, 'search')} | {
        name: (peer, name) for name in ('pykdtree', 'scipy', 'open3d')
    }
    for kind, grid in clouds.GRIDS.items():
        raw = clouds.whole(data, kind)
        for xyz, rounds in (
            (clouds.crop(raw, grid)[:, :3], 9),
            (raw, 3),
            (clouds.repeated(raw, MANY_POINTS), 1),
        ):
            np.save(path := scratch / f'{kind}{len(xyz)}.npy', np.ascontiguousarray(xyz))
            # The smaller clouds have warmed every library up for the largest.
            mine, *others = race(entries, rounds, warm_up=rounds > 1, path=str(path)).values()
            fastest = min(others, key=lambda report: report['seconds'])
            yield [kind, f'{len(xyz):,}', *map(_ms, (mine, *others)), _ratio(fastest, mine)]


def crops(bench: Bench) -> Iterator[list]:
    data, scratch, ours, peer = bench.data, bench.scratch, bench.ours, bench.peer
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
                    entries, 3, path=path, work=work, variant=variant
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


def scans(bench: Bench) -> Iterator[list]:
    yield [
        'Cloud',
        'Our network',
        'Ours (ms)',
        "Open3D-ML's grid (m)",
        'Open3D-ML',
        'Ratio',
        'Points through the network',
        "Open3D-ML's",
        'Ratio per pass',
    ]

    def label(side: Side, case: str, rounds: int, path: str, **arguments: object) -> dict:
        path, warm_up = str(bench.data / path), side is bench.ours
        return race({'': (side, case)}, rounds, warm_up, path=path, **arguments)['']

    def row(kind: str, network: str, mine: dict, grid: float, theirs: dict) -> list[str]:
        ours_seen, peer_seen = mine['network_points'], theirs['network_points']
        per_pass = theirs['seconds'] / peer_seen / (mine['seconds'] / ours_seen)
        times = _ms(mine), f'{grid:g}', _ms(theirs), _ratio(theirs, mine)
        return [kind, network, *times, f'{ours_seen:,}', f'{peer_seen:,}', f'{per_pass:.1f}x']

    # The peer takes minutes over a scan, so it warms up on one crop of that size, and runs once.
    crop = clouds.crop(
        clouds.whole(bench.data, 'airborne'), clouds.GRIDS['airborne'], SCAN_CROP_POINTS
    )
    np.save(path := bench.scratch / 'crop.npy', crop)
    bench.peer.ask('crop', path=str(path), work='inference', variant='')
    for kind, name in (('vehicle', clouds.VEHICLE_SCAN), ('airborne', clouds.AIRBORNE_TILE)):
        sizes = {'grid': clouds.GRIDS[kind], 'crop_points': SCAN_CROP_POINTS}
        mine = label(bench.ours, 'scan', 3, name, **sizes)
        theirs = label(bench.peer, 'scan', 1, name, **sizes)
        yield row(kind, 'CFSA, HFF', mine, clouds.GRIDS[kind], theirs)
    shipped = label(bench.ours, 'shipped_scan', 5, clouds.AIRBORNE_TILE)
    yield row('airborne', 'shipped', shipped, clouds.GRIDS['airborne'], theirs)
    sizes = {'grid': shipped['grid'], 'crop_points': SCAN_CROP_POINTS}
    theirs = label(bench.peer, 'scan', 1, clouds.AIRBORNE_TILE, **sizes)
    yield row('airborne', 'shipped', shipped, shipped['grid'], theirs)


def bfloat16(bench: Bench) -> Iterator[list]:
    yield ['Precision', 'Shipped model on the airborne tile (ms)', 'Labels changed']
    path = str(bench.data / clouds.AIRBORNE_TILE)
    for precision in ('float32', 'bfloat16'):
        report = race({'': (bench.ours, 'labels_at')}, 1, precision=precision, path=path)['']
        yield [precision, _ms(report), f'{report["changed"]:.2%}']
