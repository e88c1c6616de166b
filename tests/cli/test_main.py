import errno
import subprocess
import sys

import pytest

from cfsa_seg import __version__
from cfsa_seg.cli import COMMANDS, exit_code_of, main
from cfsa_seg.errors import InputError


def test_help_imports_nothing_heavy():
    command = [sys.executable, '-X', 'importtime', '-m', 'cfsa_seg.cli', '--help']
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.split('|')[-1].strip() for line in done.stderr.splitlines()}
    assert 'argparse' in imported
    assert not imported & {'numpy', 'torch', 'tqdm', 'matplotlib'}
    assert 'score' in done.stdout


@pytest.mark.parametrize('name', [command.__name__.split('.')[-1] for command in COMMANDS])
def test_each_command_has_help(name, capsys):
    assert main([name, '--help']) == 0
    assert capsys.readouterr().out.startswith(f'usage: cfsa-seg {name}')


@pytest.mark.parametrize('line', ['', 'sing', 'score a b --merge 3-5', 'score a b --name wire'])
def test_usage_errors_exit_with_2(line, capsys):
    assert main(line.split()) == 2
    assert 'error:' in capsys.readouterr().err


@pytest.mark.parametrize(
    ('error', 'code', 'message'),
    [
        (InputError('a\nb.las: is empty'), 1, 'error: a b.las: is empty'),
        (OSError(errno.ENOSPC, 'No space left'), 1, 'error: [Errno 28] No space left'),
        (KeyboardInterrupt(), 130, 'interrupted'),
    ],
)
def test_faults_become_one_line(error, code, message, capsys):
    def fail():
        raise error

    assert exit_code_of(fail) == code
    assert capsys.readouterr().err == f'cfsa-seg: {message}\n'


def test_our_own_bugs_keep_their_traceback():
    with pytest.raises(ZeroDivisionError):
        exit_code_of(lambda: 1 // 0)


def test_version(capsys):
    assert main(['--version']) == 0
    assert capsys.readouterr().out == f'cfsa-seg {__version__}\n'


def test_wildcards_are_expanded_on_windows(tmp_path, monkeypatch):
    seen = []
    for name in ('a[1].laz', 'a[1]b.laz', 'a1.laz'):
        (tmp_path / name).touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr('cfsa_seg.cli.lines.run', lambda args: seen.extend(map(str, args.inputs)))
    with monkeypatch.context() as patch:
        patch.setattr(sys, 'platform', 'win32')
        patch.setattr(sys, 'argv', ['cfsa-seg', 'lines', 'a[1]*.laz', 'none*.laz', '-o', 'out'])
        main()
    assert seen == ['a[1].laz', 'a[1]b.laz', 'none*.laz']
