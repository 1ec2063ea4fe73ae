"""A winner as an MLflow model: logged with its parent run, and registered under a name."""

import logging
import os
import platform
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from mlflow import MlflowClient, entities
from mlflow.exceptions import MlflowException
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, Schema, TensorSpec

from skewtune.errors import SkewtuneError
from skewtune.export.folder import ExportFolder
from skewtune.export.loading import PREDICTION, score_column
from skewtune.export.winner import Winner, find_winners
from skewtune.results.build import load_results
from skewtune.spec.yaml_file import to_yaml
from skewtune.store.directory import StudyDirectory
from skewtune.tracking.content import as_params
from skewtune.tracking.experiment import Experiment
from skewtune.tracking.study_runs import parent_run

NAME = "model"
"""Makes `runs:/<parent run>/model` its address."""
LOADER = "skewtune.tracking.model_loader"
DATA = "export"
PINNED = ("skewtune", "mlflow", "numpy", "scikit-learn", "torch")
READY = entities.LoggedModelStatus.READY

logger = logging.getLogger("skewtune")


def log_leaders(experiment: Experiment, directory: StudyDirectory) -> None:
    """The model of each data set's leading method."""
    for winner in filter(None, find_winners(directory, load_results(directory.path)).values()):
        experiment.checkpoint()
        try:
            log_model(experiment, winner)
        except SkewtuneError as error:  # Trying again would not mend it.
            logger.warning("MLflow has no model of '%s'. %s", winner.dataset.name, error)


def log_model(experiment: Experiment, winner: Winner) -> entities.LoggedModel:
    """A parent run has one winner for good, so a second call only looks the model up."""
    run = parent_run(experiment, winner.dataset.name, winner.method.name)
    if run is None:
        raise SkewtuneError(f"MLflow has no finished run of '{winner.method.name}'.")
    store, run_id = experiment.store, run.run_id
    found = store.search_logged_models([experiment.id], f"source_run_id = '{run_id}'")
    model = next((each for each in found if each.name == NAME), None)
    if model is not None and model.status == READY:
        return model
    files = winner.model_files()
    if model is None:
        params = as_params(winner.config.params)
        model = store.create_logged_model(
            experiment.id,
            NAME,
            run_id,
            tags=[
                entities.LoggedModelTag("dataset", winner.dataset.name),
                entities.LoggedModelTag("method", winner.method.name),
            ],
            params=[entities.LoggedModelParameter(*pair) for pair in params.items()],
        )
    with TemporaryDirectory() as folder:
        ExportFolder(Path(folder, DATA)).write(files, winner.contents)
        _describe(Path(folder), winner, run_id, model.model_id)
        experiment.upload(model.artifact_location, Path(folder))
    if not store.get_run(run_id).outputs.model_outputs:
        store.log_outputs(run_id, [entities.LoggedModelOutput(model.model_id, step=0)])
    store.finalize_logged_model(model.model_id, READY)
    return model


def register_model(tracking_uri: str, name: str, model: entities.LoggedModel) -> str:
    """Its version, which is a new one unless this very model has one under the name."""
    client = MlflowClient(tracking_uri, registry_uri=tracking_uri)
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if error.error_code != "RESOURCE_ALREADY_EXISTS":
            raise
    run_id, source = model.source_run_id, f"models:/{model.model_id}"
    for version in client.search_model_versions(f"run_id = '{run_id}'"):
        if (version.name, version.source) == (name, source):
            return str(version.version)
    # A database's registry looks for the model at the process-wide address, not the client's.
    with patch.dict(os.environ, MLFLOW_TRACKING_URI=tracking_uri):
        version = client.create_model_version(name, source, run_id, model_id=model.model_id)
    return str(version.version)


def _describe(folder: Path, winner: Winner, run_id: str, model_id: str) -> None:
    """Not by `mlflow.pyfunc.save_model`, which also copies files from the working folder."""
    versions = {name: v for name, v in winner.manifest.versions.items() if name in PINNED}
    requirements = [f"{name}=={v.partition('+')[0]}" for name, v in versions.items()]
    (folder / "requirements.txt").write_text("\n".join(requirements) + "\n")
    python = platform.python_version()
    environments = {
        "virtualenv": {
            "python": python,
            "build_dependencies": ["pip"],
            "dependencies": ["-r requirements.txt"],
        },
        "conda": {"name": NAME, "dependencies": [f"python={python}", "pip", {"pip": requirements}]},
    }
    names = {"virtualenv": "python_env.yaml", "conda": "conda.yaml"}
    for manager, content in environments.items():
        (folder / names[manager]).write_text(to_yaml(content))
    model = Model(run_id=run_id, model_id=model_id, model_uuid=model_id)
    model.signature = _signature(winner)
    model.add_flavor(
        "python_function", loader_module=LOADER, data=DATA, env=names, python_version=python
    )
    model.save(str(folder / "MLmodel"))


def _signature(winner: Winner) -> ModelSignature:
    schema = winner.plan.data_schema
    # Cells are read as `predict` reads them. Declared `double`, whole numbers would be refused.
    inputs = Schema([ColSpec(AnyType(), column.name) for column in schema.columns])
    if schema.image_shape:
        inputs = Schema([TensorSpec(np.dtype(np.float32), (-1, *schema.image_shape))])
    scores = [ColSpec("float", score_column(name)) for name in schema.classes]
    return ModelSignature(inputs, Schema([ColSpec("string", PREDICTION), *scores]))
