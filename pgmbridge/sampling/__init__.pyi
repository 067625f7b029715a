from . import methods as methods
from .convergence import autocorrelation as autocorrelation, ess as ess, mcse as mcse, rhat as rhat
from .methods import (
    METHODS as METHODS,
    Checkpoint as Checkpoint,
    Diagnostics as Diagnostics,
    Estimate as Estimate,
    Method as Method,
)
