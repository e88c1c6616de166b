"""SemanticKITTI needs no conversion: only an index of the scans that are on disk."""

from pathlib import Path

from ..errors import InputError
from ..files import scratch_folder
from ..outputs import Guard
from .infos import Entry, Report, info_entry

_TRAIN, _VAL, _TEST = (0, 1, 2, 3, 4, 5, 6, 7, 9, 10), (8,), tuple(range(11, 22))
_SPLITS = {'train': _TRAIN, 'val': _VAL, 'trainval': _TRAIN + _VAL, 'test': _TEST}
_POINT_BYTES, _LABEL_BYTES = 16, 4


def prepare_semantickitti(
    root: Path, out_dir: Path, workers: int = 1, overwrite: bool = False
) -> Report:
    """Write the info files, and link `out_dir`/sequences to the download. Needs no workers."""
    root, out_dir = Path(root), Path(out_dir)
    places = (root / 'sequences', root / 'dataset' / 'sequences')
    sequences = next((place for place in places if any(place.glob('*/velodyne/*.bin'))), None)
    if sequences is None:
        raise InputError(
            f'{root}: has no sequences/NN/velodyne/*.bin; '
            'unpack the scans and labels from semantic-kitti.org there'
        )
    paths = {split: out_dir / f'semantickitti_infos_{split}.pkl' for split in _SPLITS}
    guard = Guard(overwrite=overwrite)
    guard.check(paths.values(), may_be_skipped=True)
    _link(out_dir / 'sequences', sequences, overwrite)
    report = Report()
    entries = {n: _index(sequences / f'{n:02}', n not in _TEST, report) for n in range(22)}
    for split, numbers in _SPLITS.items():
        scans = [entry for number in numbers for entry in entries[number]]
        report.write_infos(guard, paths[split], 'SemanticKITTI', scans)
    return report


def _link(link: Path, target: Path, overwrite: bool) -> None:
    if link.exists() and link.samefile(target):
        return
    if link.exists() and not link.is_symlink():
        raise InputError(f'{link}: is another folder than {target}; choose another --out-dir')
    if link.is_symlink() and not overwrite:
        raise InputError(f'{link}: leads elsewhere than {target}; replace it with --overwrite')
    with scratch_folder(link.parent) as folder:
        (folder / link.name).symlink_to(target.resolve(), target_is_directory=True)
        (folder / link.name).replace(link)


def _index(sequence: Path, needs_labels: bool, report: Report) -> list[Entry]:
    entries, unlabelled = [], 0
    for scan in sorted(sequence.glob('velodyne/[0-9]*.bin')):
        label = sequence / 'labels' / f'{scan.stem}.label'
        labelled = label.is_file()
        count, spare = divmod(scan.stat().st_size if scan.is_file() else 0, _POINT_BYTES)
        if spare or not count:
            report.failed.append(f'{scan}: is empty or truncated')
        elif labelled and label.stat().st_size != count * _LABEL_BYTES:
            report.failed.append(f'{label}: does not have one label for each of {count:,} points')
        elif needs_labels and not labelled:
            unlabelled += 1
        else:
            folder = f'sequences/{sequence.name}'
            mask = f'{folder}/labels/{label.name}' if labelled else None
            entry = info_entry(f'{folder}/velodyne/{scan.name}', 4, mask)
            entries.append(entry | {'sample_id': sequence.name + scan.stem})
    if unlabelled:
        report.skipped.append(f'{sequence}: {unlabelled:,} scans have no labels')
    return entries
