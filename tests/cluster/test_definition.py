"""A team's digest follows its files, and not the place where a machine keeps them."""

import shutil

from signoff import load_team
from signoff.cluster import definition
from support import write

TEAM = """
    settings:
      papers: {kind: folder, value: papers}
    workers:
      reader: {command: [sh, read.sh, "${papers}"]}
"""


def test_it_is_the_same_in_another_folder_until_a_script_changes():
    write("here/team.yaml", TEAM)
    write("here/read.sh", "ls $1")
    write("here/papers/lease.txt", "A lease.")
    shutil.copytree("here", "there")

    def differences():
        return definition.differences(*(definition.of(load_team(at)) for at in ("here", "there")))

    assert not differences()
    write("there/read.sh", "ls -l $1")
    assert differences() == "the worker reader"
