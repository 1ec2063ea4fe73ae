import textwrap

import pytest

from skewtune.spec.yaml_file import to_yaml
from toy import toy_study

HOLDOUT = {"test": "holdout", "inner_folds": 2}


@pytest.fixture
def own(tmp_path):
    """Writes `my_code.py` and a study file beside it, and gives the study file's path."""

    def write(code, **keys):
        (tmp_path / "my_code.py").write_text(textwrap.dedent(code).lstrip())
        study = toy_study(tmp_path, **{"trials": 2, "evaluation": HOLDOUT, **keys})
        (tmp_path / "study.yaml").write_text(to_yaml(study))
        return tmp_path / "study.yaml"

    return write
