"""Every kind of model by name. A model's module is imported when it is first used."""

from importlib import import_module
from typing import Annotated, Any

from pydantic import PlainSerializer, PlainValidator, ValidationInfo

from windahead.models.base import FittedModel

DEFAULT = "fleetnet"
MODELS = {  # those that users ask for by name, with their module and class
    "fleetnet": "fleetnet.model.FleetNet",
    "persistence": "persistence.Persistence",
    "climatology": "climatology.Climatology",
    "power-curve": "power_curve.PowerCurve",
    "lightgbm": "boosted.Boosted",
    "stan": "papers.stan.Stan",
    "lstm": "papers.recurrent.Lstm",
    "bilstm": "papers.recurrent.BiLstm",
    "lstm-autoencoder": "papers.recurrent.LstmAutoencoder",
    "tcn": "papers.tcn.Tcn",
    "dnn": "papers.dnn.Dnn",
    "informer": "papers.informer.Informer",
    "msin": "papers.msin.Msin",
}
REGRESSOR, OWN, POOLED = "regressor", "own", "pooled"  # the kinds that wrap a user's object, or another model
KINDS = MODELS | {REGRESSOR: "regressor.Regressor", OWN: "own.OwnModel", POOLED: "pooled.Pooled"}


def model_class(kind: str) -> type[FittedModel]:
    module, name = KINDS[kind].rsplit(".", 1)
    return getattr(import_module(f"windahead.models.{module}"), name)


def kind_of(model: FittedModel) -> str:
    return next(kind for kind, path in KINDS.items() if path.endswith(f".{type(model).__name__}"))


def _with_kind(model: FittedModel) -> dict[str, Any]:
    return {"kind": kind_of(model), **model.model_dump()}


def _by_kind(value: FittedModel | dict[str, Any], info: ValidationInfo) -> FittedModel:
    if isinstance(value, FittedModel):
        return value
    fields = {key: field for key, field in value.items() if key != "kind"}
    return model_class(value["kind"]).model_validate(fields, context=info.context)


AnyModel = Annotated[FittedModel, PlainValidator(_by_kind), PlainSerializer(_with_kind)]  # saved with its kind
