"""XFMNet as a forecaster."""

from wqgeo.models.neural import NeuralForecaster
from wqgeo.networks.xfmnet.network import XFMNet
from wqgeo.networks.xfmnet.options import XFMNetOptions


class XFMNetForecaster(NeuralForecaster):
    Options = XFMNetOptions
    architecture = XFMNet
