"""What learns: preprocessing, imputation, selection, the models, and the nuisance fits."""

from pai_adapt.pai.models.direct import DirectModel
from pai_adapt.pai.models.paper import JointModel, PerArmModel
from pai_adapt.pai.models.simple import SimpleModel

__all__ = ["DirectModel", "JointModel", "PerArmModel", "SimpleModel"]
