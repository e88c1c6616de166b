"""What a bare install can do, and what a wheel brings."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import laspy

from cfsa_seg import load
from cfsa_seg.cli import main
from cfsa_seg.io import write_las
from cfsa_seg.synthetic import corridor

ROOT = Path(__file__).parents[1]


def python(*arguments, folder, **variables):
    command, env = [sys.executable, *map(str, arguments)], os.environ | variables
    done = subprocess.run(command, cwd=folder, env=env, capture_output=True, encoding='cp1252')
    assert done.returncode == 0, done.stderr
    return done


def test_a_bare_install_does_all_but_train(tmp_path):
    write_las(tmp_path / 'in' / 'Łódź.laz', corridor(1003, (120, 50), 3, 1, 'village'))
    commands = [
        'predict in -o out',
        'lines out -o lines',
        'score out in',
        'plot out/Łódź.laz -o picture.png',
        'plot out/Łódź.laz -o view.html',
        'info out/Łódź.laz',
        'train in -o run',
        'demo',
    ]
    script = ROOT / 'tests' / 'bare_install.py'
    done = python(script, *commands, folder=tmp_path, PYTHONIOENCODING='cp1252')  # A Windows pipe.
    assert done.stdout.splitlines()[-1] == '[0, 0, 0, 0, 0, 0, 1, 1]', done.stderr
    assert done.stderr.count("pip install '.[cpu]'") == 2
    assert {path.name for path in tmp_path.glob('[!.]*')} == {
        'in', 'out', 'lines', 'picture.png', 'view.html',
    }  # fmt: skip
    with_spconv = load().predict(tmp_path / 'in' / 'Łódź.laz')
    assert (laspy.read(tmp_path / 'out' / 'Łódź.laz').classification == with_spconv).all()


def test_a_wheel_gives_the_configs_and_tools_that_the_docs_name(tmp_path):
    from mmengine import Config

    source, site, work = (tmp_path / name for name in ('source', 'site', 'work'))
    leftovers = shutil.ignore_patterns('__pycache__', '*.egg-info')
    for name in ('projects', 'configs', 'tools'):
        shutil.copytree(ROOT / name, source / name, symlinks=True, ignore=leftovers)
    for name in ('setup.cfg', 'pyproject.toml', 'README.md', 'LICENSE'):
        shutil.copy(ROOT / name, source)
    python('-c', 'from setuptools.build_meta import build_wheel; build_wheel("..")', folder=source)
    shutil.unpack_archive(next(tmp_path.glob('*.whl')), site, 'zip')
    python('-m', 'cfsa_seg.cli', 'scaffold', '-o', work, folder=site, PYTHONPATH=str(site))

    pages = {name: (ROOT / 'docs' / f'{name}.md').read_text() for name in ('papers', 'parts')}
    named = set(re.findall(r'\b(?:tools|configs)/[\w/]+\.(?:py|sh)', ''.join(pages.values())))
    assert {'tools/train.py', 'tools/test.py', 'tools/six_fold.py'} <= named
    for name in named | {'tools/create_data.py', 'tools/launch.sh'}:
        assert (work / name).read_bytes() == (ROOT / name).read_bytes()
    assert os.access(work / 'tools' / 'dist_train.sh', os.X_OK)
    assert not (work / 'tools' / 'check_gpu.sh').exists()

    (example,) = re.findall(r'```python\n(_base_.*?)```', pages['parts'], re.DOTALL)
    (work / 'mine.py').write_text(example)
    model = Config.fromfile(work / 'mine.py').model
    assert model.backbone.encoding.type == 'SAFEE' and model.decode_head.num_classes == 13


def test_scaffold_keeps_an_edited_config(tmp_path, capsys):
    edited = tmp_path / 'configs' / 'cfsa_s3dis.py'
    assert main(['scaffold', '-o', str(tmp_path)]) == 0
    edited.write_text('mine')
    assert main(['scaffold', '-o', str(tmp_path)]) == 1
    assert edited.read_text() == 'mine' and 'cfsa_s3dis.py: was changed' in capsys.readouterr().err
