import zipfile

import numpy as np
import pytest

from cfsa_seg import submissions
from cfsa_seg.errors import InputError
from cfsa_seg.submissions import FORMATS


def submit(tmp_path, benchmark, scans):
    folder, form = tmp_path / 'scans', FORMATS[benchmark]
    files = [form.write_scan(folder, path, labels) for path, labels in scans.items()]
    form.pack(folder, files + files, tmp_path / 'upload.zip')
    with zipfile.ZipFile(tmp_path / 'upload.zip') as archive:
        assert len(archive.namelist()) == len(set(archive.namelist()))
        return {name: archive.read(name) for name in archive.namelist()}


def test_semantickitti_has_original_ids_and_folder_entries_and_nothing_stale(tmp_path):
    submit(tmp_path, 'semantickitti', {'sequences/12/velodyne/000007.bin': np.arange(3)})
    entries = submit(tmp_path, 'semantickitti', {'/d/sequences/11/velodyne/000000.bin': range(19)})
    label = 'sequences/11/predictions/000000.label'
    assert list(entries) == ['sequences/', 'sequences/11/', 'sequences/11/predictions/', label]
    ids = [10, 11, 15, 18, 20, 30, 31, 32, 40, 44, 48, 49, 50, 51, 70, 71, 72, 80, 81]
    assert np.frombuffer(entries[label], '<u4').tolist() == ids


@pytest.mark.parametrize(
    ('stem', 'name'),
    [
        ('MarketplaceFeldkirch_Station4_rgb_intensity-reduced', 'marketsquarefeldkirch4-reduced'),
        ('sg27_station10_rgb_intensity-reduced', 'sg27_10-reduced'),
        ('sg28_Station2_rgb_intensity-reduced', 'sg28_2-reduced'),
        ('StGallenCathedral_station6_rgb_intensity-reduced', 'stgallencathedral6-reduced'),
        ('birdfountain_station1_xyz_intensity_rgb', 'birdfountain1'),
        ('castleblatten_station5_xyz_intensity_rgb', 'castleblatten5'),
        ('marketplacefeldkirch_station7_intensity_rgb', 'marketsquarefeldkirch7'),
        ('sg27_station10_intensity_rgb', 'sg27_10'),
    ],
)
def test_semantic3d_names_and_labels_from_one(tmp_path, stem, name):
    entries = submit(tmp_path, 'semantic3d', {f'points/{stem}.bin': np.array([0, 7, 3], np.uint8)})
    assert entries == {f'{name}.labels': b'1\n8\n4\n'}


def test_scannet_has_nyu40_ids_and_is_read_in_slices(tmp_path, monkeypatch):
    class OnDisk:
        def __len__(self):
            return 20

        def __getitem__(self, rows):
            assert rows.stop - rows.start <= 7
            return np.arange(20)[rows]

    monkeypatch.setattr(submissions, 'CHUNK', 7)
    entries = submit(tmp_path, 'scannet', {'points/scene0707_00.bin': OnDisk()})
    ids = '1 2 3 4 5 6 7 8 9 10 11 12 14 16 24 28 33 34 36 39 '
    assert entries == {'scene0707_00.txt': ids.replace(' ', '\n').encode()}


@pytest.mark.parametrize(
    ('benchmark', 'path', 'label'),
    [
        ('scannet', 'scene0707_00.bin', 20),
        ('scannet', 'scene0707_00.bin', -1),
        ('semantic3d', 'garden.bin', 0),
        ('semantickitti', 'points/000000.bin', 0),
    ],
)
def test_bad_label_or_name_leaves_no_file(tmp_path, benchmark, path, label):
    with pytest.raises(InputError, match=path):
        FORMATS[benchmark].write_scan(tmp_path, path, np.array([label]))
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize('name', ['scans/a.txt', 'upload.zip'])
def test_someone_s_file_is_not_replaced(tmp_path, name):
    (tmp_path / 'scans').mkdir()
    (tmp_path / name).write_text('theirs')
    with pytest.raises(InputError, match=f'{name}.*--overwrite'):
        FORMATS['scannet'].check(tmp_path / 'scans', ['a.bin'], tmp_path / 'upload.zip')
    with pytest.raises(InputError, match=f'{name}.*--overwrite'):
        submit(tmp_path, 'scannet', {'a.bin': np.arange(3)})
    assert (tmp_path / name).read_text() == 'theirs'


def test_the_description_has_a_line_for_each_question():
    text = FORMATS['semantickitti'].description({'code_url': 'https://example.org', 'name': 'Ü'})
    assert text == 'name: Ü\npdf url: \ncode url: https://example.org\n'


@pytest.mark.parametrize(
    ('benchmark', 'answers', 'cause'),
    [
        ('semantickitti', {'pdf': 'a'}, 'takes name, pdf_url, code_url, not pdf'),
        ('semantickitti', {'name': 'a\ncode url: b'}, 'one line'),
        ('semantickitti', {'name': ['split', 'at a comma']}, 'in quotes'),
        ('scannet', {'name': 'a'}, 'takes nothing'),
    ],
)
def test_a_description_that_would_be_misread_is_refused(benchmark, answers, cause):
    with pytest.raises(InputError, match=cause):
        FORMATS[benchmark].description(answers)
