"""The guard on outputs, their records, and the listing that leaves them out."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from cfsa_seg import InputError
from cfsa_seg.listing import list_clouds
from cfsa_seg.outputs import Guard
from cfsa_seg.records import fingerprint, finished

OUT = Path('out/a.xyz')
SIZES = pytest.mark.parametrize('size', [10, 3_000_000])  # A large file's digest is remembered.


@pytest.fixture(autouse=True)
def _in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, data=b'ours', overwrite=False, **record):
    with Guard(overwrite=overwrite).writing(Path(path), **record) as draft:
        draft.write_bytes(data)


def put(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(b'theirs')


def edit_unseen(path):
    before = path.stat()
    with path.open('r+b') as file:
        file.write(b'!')
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@SIZES
def test_our_untouched_output_is_finished_and_replaceable(size):
    write(OUT, bytes(size), job='one', facts={'points': 3})
    os.utime(OUT, (1, 1))
    OUT.chmod(0o600)
    moved = Path(shutil.move('out', 'moved')) / OUT.name
    assert finished(moved, 'one').facts == {'points': 3} and not finished(moved, 'two')
    write(moved, b'new')
    assert moved.read_bytes() == b'new'


@SIZES
@pytest.mark.parametrize(
    ('change', 'cause'),
    [
        (edit_unseen, 'was changed'),
        (lambda path: path.chmod(0o444), 'write-protected'),
        (lambda path: shutil.rmtree('out/.cfsa-seg'), 'no record'),
    ],
)
def test_anything_else_needs_overwrite(size, change, cause):
    write(OUT, bytes(size))
    change(OUT)
    before = OUT.read_bytes()
    for action in (write, Guard().remove):
        with pytest.raises(InputError, match=f'a.xyz: .*{cause}.*--overwrite'):
            action(OUT)
    assert OUT.read_bytes() == before
    write(OUT, overwrite=True)
    assert OUT.read_bytes() == b'ours'


def test_a_change_during_the_work_is_kept():
    with pytest.raises(InputError, match='no record'), Guard().writing(OUT) as draft:
        draft.write_bytes(b'ours')
        put(OUT)
    assert OUT.read_bytes() == b'theirs'


@pytest.mark.parametrize('name', ['out/a.xyz', 'hard.xyz', 'soft.xyz', 'new/../out/a.xyz'])
def test_an_input_is_never_replaced(name):
    write(OUT)
    os.link(OUT, 'hard.xyz')
    os.symlink(OUT, 'soft.xyz')
    with pytest.raises(InputError, match='would overwrite the input'):
        Guard([OUT], overwrite=True).check([Path(name)])


@pytest.mark.parametrize('renames', [0, 1, 2])
def test_a_stop_at_any_rename_leaves_the_output_ours(renames, monkeypatch):
    write(OUT, b'old', job='old')
    replace, done = Path.replace, []

    def stopping(source, target):
        if len(done) < renames:
            done.append(replace(source, target))
        if len(done) == renames:
            raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, 'replace', stopping)
        write(OUT, b'new', job='new')
    assert finished(OUT, OUT.read_text())


@SIZES
def test_a_fingerprint_follows_the_contents_alone(size):
    (path := Path('in.xyz')).write_bytes(bytes(size))
    first = fingerprint([path], 1, folder=Path('out'))
    os.utime(path, (1, 1))
    assert fingerprint([path], 1, folder=Path('out')) == first != fingerprint([path], 2)
    edit_unseen(path)
    assert fingerprint([path], 1, folder=Path('out')) != first


def test_results_are_listed_only_from_their_own_folder():
    def listed(*paths):
        return sorted(map(str, list_clouds(map(Path, paths)).clouds))

    put('in/a.xyz')
    write('in/generated/b.xyz', is_result=False)
    write('in/a_labelled.xyz', copy_of=Path('in/a.xyz'))
    write('in/out/a.xyz', copy_of=Path('in/a.xyz'))
    write('in/out/deep/c.xyz', copy_of=Path('elsewhere/c.xyz'))
    write('in/confusion.csv')
    assert listed('in') == ['in/a.xyz', 'in/generated/b.xyz']
    assert listed('in/out') == ['in/out/a.xyz', 'in/out/deep/c.xyz']
    assert listed('in/a_labelled.xyz') == ['in/a_labelled.xyz']
    put('in/out/added.xyz')
    assert len(listed('in/out')) == 3
    put('in/out/deep/c.xyz')  # Corrected by hand, and the only form of that cloud here.
    assert listed('in') == [
        'in/a.xyz',
        'in/generated/b.xyz',
        'in/out/added.xyz',
        'in/out/deep/c.xyz',
    ]


def test_a_folder_with_nothing_readable():
    put('in/scan.e57')
    with pytest.raises(InputError, match=r'scan\.e57'):
        list_clouds([Path('in')])


def test_a_draft_on_a_host_of_a_similar_name_is_no_orphan(tmp_path):
    def leave_a_draft(host):
        program = (
            f'import os, pathlib, socket; socket.gethostname = lambda: {host!r}\n'
            'from cfsa_seg.files import scratch_folder\n'
            'with scratch_folder(pathlib.Path()) as folder: print(folder, flush=True); os._exit(0)'
        )
        return Path(subprocess.check_output([sys.executable, '-c', program], text=True).strip())

    here = socket.gethostname()
    theirs, ours = leave_a_draft(f'{here}-9999999'), leave_a_draft(here)
    write(tmp_path / 'a.xyz')
    assert theirs.exists() and not ours.exists()
