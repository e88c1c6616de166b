import re
import shlex
from pathlib import Path

from cfsa_seg.cli import main

ROOT = Path(__file__).parents[1]


def test_the_commands_page_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    page = (ROOT / 'docs' / 'commands.md').read_text()
    commands = re.findall(r'^cfsa-seg (.*)', page, re.MULTILINE)
    assert [main(shlex.split(command)) for command in commands] == [0] * 7
    (python,) = re.findall(r'```python\n(.*?)```', page, re.DOTALL)
    exec(python, {})
    assert (tmp_path / 'out.laz').exists()


def test_links_lead_somewhere():
    for page in [ROOT / 'README.md', *ROOT.glob('docs/*.md')]:
        for target in re.findall(r'\]\(([^)#:]+)[#)]', page.read_text()):
            assert (page.parent / target).exists(), f'{page.name} links to {target}'
