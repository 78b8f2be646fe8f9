"""Covariance estimators, one to a file."""

from regress.covariance.autocorrelated import HAC, DriscollKraay, PanelHAC
from regress.covariance.base import Covariance
from regress.covariance.bias_reduced import BiasReduced
from regress.covariance.classical import Classical
from regress.covariance.cluster import Cluster
from regress.covariance.heteroskedastic import Heteroskedastic
from regress.covariance.jackknife import Jackknife
from regress.covariance.spatial import Conley

ESTIMATORS: dict[str, type[Covariance]] = {
    "nonrobust": Classical,
    **dict.fromkeys(["HC0", "HC1", "HC2", "HC3", "HC4", "HC5"], Heteroskedastic),
    "cluster": Cluster,
    "CR2": BiasReduced,
    "CR3": Jackknife,
    "HAC": HAC,
    "DK": DriscollKraay,
    "conley": Conley,
    # statsmodels' names
    "hac-panel": PanelHAC,
    "hac-groupsum": DriscollKraay,
}
