"""What keeps a lab apart from the user's own state, and each cell apart from the others and from the answer key."""

import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from bidhall.agents.confinement import Confinement, confined
from bidhall.federation.modules import loading_afresh
from bidhall.labs.experiment import Experiment
from bidhall.labs.folder import is_a_result
from bidhall.labs.sources import Sources, watching
from bidhall.storage import home

_REMOVER = "import shutil, sys; sys.stdin.read(); shutil.rmtree(sys.argv[1], ignore_errors=True)"


@contextmanager
def own_home() -> Iterator[None]:
    """A temporary BIDHALL_HOME. Hundreds of runs do not belong in the user's, nor its notes in an experiment.

    A small process waits for this one to end, and removes the folder even after a kill.
    """
    with (
        TemporaryDirectory(prefix="bidhall-lab-", ignore_cleanup_errors=True) as folder,
        patch.dict(os.environ, BIDHALL_HOME=folder, BIDHALL_RECORD=""),
    ):
        remover = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _REMOVER, folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        with remover:
            try:
                yield
            finally:
                remover.kill()


@contextmanager
def isolated(experiment: Experiment) -> Iterator[Sources]:
    """One cell's own modules and notes, with the answers withheld. Make and run its agents inside this.

    What it gives lists the user's files that the cell has read.
    """
    home().mkdir(parents=True, exist_ok=True)
    with (
        TemporaryDirectory(prefix="cell-", dir=home(), ignore_cleanup_errors=True) as folder,
        confined(Confinement(Path(folder), partial(_holds_answers, experiment))),
        loading_afresh(),
        watching(experiment.base) as sources,
    ):
        yield sources


def _holds_answers(experiment: Experiment, path: Path) -> bool:
    for file in experiment.key_files:
        with suppress(OSError):
            if path.samefile(file):
                return True
    return is_a_result(path)
