"""A winner as an MLflow model: logged with its parent run."""

from collections.abc import Iterator
from importlib.resources import files
from importlib.resources.abc import Traversable
from pathlib import Path
from tempfile import TemporaryDirectory
from zipfile import ZIP_DEFLATED, ZipFile

import mlflow.pyfunc
import numpy as np
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types.schema import AnyType, ColSpec, ParamSchema, ParamSpec, Schema, TensorSpec

from skewtune.export.folder import ExportFolder
from skewtune.export.loading import PREDICTION, input_columns, probability_column, score_column
from skewtune.export.requirements import needs_of
from skewtune.export.winner import Winner
from skewtune.store.files import write_whole
from skewtune.tracking import skewtune_loader
from skewtune.tracking.content import as_params, digest
from skewtune.tracking.experiment import MODEL, Experiment
from skewtune.tracking.internals import unchecked_requirements
from skewtune_trainables.own_code import OWN_PACKAGES

DESCRIPTION = ("MLmodel", "requirements.txt", "python_env.yaml", "conda.yaml")
CARRIED = (Path(skewtune_loader.__file__).name, skewtune_loader.ARCHIVE)
LABEL_TYPES = {"text": "string", "bool": "boolean", "int": "long", "float": "double"}


def log_model(experiment: Experiment, run_id: str, winner: Winner) -> LoggedModel:
    """A parent run has one model for each operating point.

    If that model has lost files, they are written again in place, so its versions still load.
    """
    client, moved = experiment.client, winner.entry.moved
    name = f"{MODEL}-{digest(moved.text, moved.positive, moved.confidence)[:8]}" if moved else MODEL
    model = next(iter(experiment.models(run_id, name)), None)
    if model is not None and model.status == "READY" and is_whole(experiment, model):
        return model
    with TemporaryDirectory() as scratch:
        export, saved = Path(scratch, "export"), Path(scratch, MODEL)
        needs = needs_of(winner.saved_model, winner.plan.data_schema, Path.cwd())
        ExportFolder(export).write(winner.model_files(), winner.contents)
        for way, path in needs.modules.items():
            write_whole(export / way, path.read_bytes())
        _write_own_code(code := Path(scratch, skewtune_loader.ARCHIVE))
        if model is None:
            tags = {"dataset": winner.dataset.name, "method": winner.method.name}
            tags["objective"] = winner.entry.objective.title
            params = as_params(winner.config.params)
            model = client.create_logged_model(experiment.id, name, run_id, tags, params)
        described = Model(run_id=run_id, model_id=model.model_id, model_uuid=model.model_id)
        described.signature = _signature(winner)
        with unchecked_requirements():
            mlflow.pyfunc.save_model(
                str(saved),
                loader_module=Path(skewtune_loader.__file__).stem,
                code_paths=[skewtune_loader.__file__, str(code)],
                data_path=str(export),
                mlflow_model=described,
                pip_requirements=[f"mlflow=={mlflow.__version__}", *needs.pins],
            )
        experiment.artifacts(model.artifact_location).log_artifacts(str(saved))
    experiment.written.models += 1
    outputs = client.get_run(run_id).outputs
    if not outputs or model.model_id not in [output.model_id for output in outputs.model_outputs]:
        client.log_outputs(run_id, [LoggedModelOutput(model.model_id, step=0)])
    return client.finalize_logged_model(model.model_id, "READY")


def is_whole(experiment: Experiment, model: LoggedModel) -> bool:
    """By the checksums that its export holds."""
    if not experiment.file_names(model.artifact_location):
        return False
    with TemporaryDirectory() as scratch:
        folder = Path(experiment.artifacts(model.artifact_location).download_artifacts("", scratch))
        if not all((folder / name).is_file() for name in DESCRIPTION):
            return False
        try:
            flavor = Model.load(folder).flavors["python_function"]
            export = ExportFolder(folder / flavor["data"])
            export.model_files(export.contents())
        except Exception:
            return False
        return not flavor.get("code") or all(
            (folder / flavor["code"] / name).is_file() for name in CARRIED
        )


def _write_own_code(path: Path) -> None:
    """As one file, since an artifact store takes a request for each."""
    with ZipFile(path, "w", ZIP_DEFLATED) as archive:
        for package in OWN_PACKAGES:
            for name, content in _sources(files(package), package):
                archive.writestr(name, content)


def _sources(folder: Traversable, way: str) -> Iterator[tuple[str, bytes]]:
    for entry in sorted(folder.iterdir(), key=lambda entry: entry.name):
        if entry.is_dir() and entry.name != "__pycache__":
            yield from _sources(entry, f"{way}/{entry.name}")
        elif entry.is_file():
            yield f"{way}/{entry.name}", entry.read_bytes()


def _signature(winner: Winner) -> ModelSignature:
    schema, decision = winner.plan.data_schema, winner.entry.exported_decision
    reads_costs = bool(decision and decision.reads_costs)
    # Cells are read as `predict` reads them. Declared `double`, whole numbers would be refused.
    inputs = Schema([ColSpec(AnyType(), name) for name in input_columns(schema, reads_costs)])
    if schema.image_shape:
        inputs = Schema([TensorSpec(np.dtype(np.float32), (-1, *schema.image_shape))])
    scores = [ColSpec("float", score_column(name)) for name in schema.classes]
    outputs = [ColSpec(LABEL_TYPES[schema.label_type], PREDICTION), *scores]
    if not decision:
        return ModelSignature(inputs, Schema([*outputs]))
    outputs += [ColSpec("double", probability_column(name)) for name in schema.classes]
    # A param needs a default of its own type, so 0 stands for the study's share.
    params = ParamSchema([ParamSpec("prevalence", "double", 0.0)])
    return ModelSignature(inputs, Schema([*outputs]), params)
