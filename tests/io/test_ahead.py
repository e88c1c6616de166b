"""A LAZ that another process unpacks while the command starts."""

import os

import pytest

from cfsa_seg import InputError
from cfsa_seg.cli import main
from cfsa_seg.io import las, las_ahead, open_cloud, write_las
from cfsa_seg.synthetic import corridor, room


@pytest.fixture
def unpackings(monkeypatch):
    """The files that this process unpacks itself. Any size is worth a process."""
    monkeypatch.setattr(las_ahead, '_SIZES', range(1 << 30))
    monkeypatch.setattr(os, 'cpu_count', lambda: 2)
    names, unpack = [], las.LasFile.unpack

    def noting(file, out):
        names.append(file.path.name)
        unpack(file, out)

    monkeypatch.setattr(las.LasFile, 'unpack', noting)
    return names


def test_the_command_uses_it_and_writes_the_same(tmp_path, monkeypatch, unpackings):
    monkeypatch.chdir(tmp_path)
    write_las(tmp_path / 'in.laz', corridor(0, (30, 30), 2, 0, 'village'))
    assert main(['predict', 'in.laz', '-o', 'ahead.laz']) == 0 and not unpackings
    assert main(['predict', 'in.laz', '-o', 'new/usual.laz']) == 0 and unpackings == ['in.laz']
    assert (tmp_path / 'ahead.laz').read_bytes() == (tmp_path / 'new/usual.laz').read_bytes()


def test_a_file_that_was_replaced_meanwhile_is_read_anew(tmp_path, unpackings):
    write_las(path := tmp_path / 'in.laz', room(0, 2000))
    with las_ahead.unpacking_ahead(path, tmp_path):
        ((child, _),) = las_ahead._started.values()
        assert child.wait() == 0
        write_las(path, room(1, 2000))
        with open_cloud(path).decoded(tmp_path) as file:
            assert (file.read().xyz == open_cloud(path).read().xyz).all()
    assert not las_ahead._started


def test_a_process_that_prints_more_is_not_trusted(tmp_path, monkeypatch, unpackings):
    write_las(path := tmp_path / 'in.laz', room(0, 2000))
    (tmp_path / 'sitecustomize.py').write_text('print("Welcome to the cluster", flush=True)')
    monkeypatch.setenv('PYTHONPATH', str(tmp_path))
    with las_ahead.unpacking_ahead(path, tmp_path), open_cloud(path).decoded(tmp_path) as file:
        assert (file.read().xyz == open_cloud(path).read().xyz).all()


def test_a_process_that_fails_is_not_trusted(tmp_path, unpackings):
    write_las(path := tmp_path / 'in.laz', room(0, 2000))
    data = path.read_bytes()
    path.write_bytes(data[:-5000] + bytes(4900) + data[-100:])
    damaged = pytest.raises(InputError, match=r'in\.laz: .*damaged')
    with damaged, las_ahead.unpacking_ahead(path, tmp_path), open_cloud(path).decoded(tmp_path):
        pass
    assert unpackings == ['in.laz']
