"""Run command lines with only the packages of a bare install, under Windows's rule for renaming."""

import configparser
import os
import sys
from importlib import metadata
from pathlib import Path

import psutil
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


def hide_the_extras():
    setup = configparser.ConfigParser()
    setup.read(Path(__file__).parents[1] / 'setup.cfg', encoding='utf-8')
    wanted, installed = setup['options']['install_requires'].strip().splitlines(), {'cfsa-seg'}
    while wanted:
        requirement = Requirement(wanted.pop())
        name = canonicalize_name(requirement.name)
        applies = not requirement.marker or requirement.marker.evaluate({'extra': ''})
        if applies and name not in installed:
            installed.add(name)
            wanted += metadata.requires(name) or []
    for module, owners in metadata.packages_distributions().items():
        if installed.isdisjoint(map(canonicalize_name, owners)):
            sys.modules.setdefault(module, None)


def refuse_to_rename_open_files(event, arguments):
    if event == 'os.rename':
        in_use = {file.path for file in psutil.Process().open_files()}
        assert in_use.isdisjoint(map(os.path.realpath, arguments[:2])), arguments


if __name__ == '__main__':
    hide_the_extras()
    sys.addaudithook(refuse_to_rename_open_files)
    from cfsa_seg.cli import main

    print([main(line.split()) for line in sys.argv[1:]])
