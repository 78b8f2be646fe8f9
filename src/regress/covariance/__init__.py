"""Covariance estimators, one to a file."""

from regress.covariance.base import Covariance
from regress.covariance.classical import Classical
from regress.covariance.cluster import Cluster
from regress.covariance.heteroskedastic import Heteroskedastic

ESTIMATORS: dict[str, type[Covariance]] = {
    "nonrobust": Classical,
    **dict.fromkeys(["HC0", "HC1", "HC2", "HC3", "HC4", "HC5"], Heteroskedastic),
    "cluster": Cluster,
}
