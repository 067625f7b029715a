from . import (
    applications as applications,
    catalog as catalog,
    drawing as drawing,
    extensions as extensions,
    graphs as graphs,
    io as io,
    learn as learn,
    sampling as sampling,
)
from .approximation.closest import approximate as approximate
from .catalog.arrows import network as network
from .comparison.compare import compare as compare
from .comparison.distance import distance as distance
from .converters.cost import cost as cost
from .converters.explanation import explain as explain
from .converters.graphical import junction_tree as junction_tree, moralize as moralize, triangulate as triangulate
from .converters.routes import convert as convert
from .core.budget import settings as settings
from .core.errors import (
    FormatError as FormatError,
    ImpossibleEvidence as ImpossibleEvidence,
    InvalidModel as InvalidModel,
    InvalidQuery as InvalidQuery,
    NotConverged as NotConverged,
    NotRepresentable as NotRepresentable,
    PGMError as PGMError,
    TooLarge as TooLarge,
)
from .core.evidence import Likelihood as Likelihood
from .core.mixture import Mixture as Mixture
from .core.results import Explanation as Explanation, Marginals as Marginals
from .core.table import Table as Table
from .core.variables import Variable as Variable
from .data.reading import load_data as load_data
from .data.writing import save_data as save_data
from .explorer.launch import explore as explore
from .extensions.decisions.spmn import SPMN as SPMN
from .extensions.neural.export import to_torch as to_torch
from .extensions.sequences.recurrent import RecurrentSPN as RecurrentSPN
from .io.agrum import from_pyagrum as from_pyagrum, to_pyagrum as to_pyagrum
from .io.exchange import (
    from_pgmpy as from_pgmpy,
    from_sklearn as from_sklearn,
    to_pgmpy as to_pgmpy,
    to_sklearn as to_sklearn,
)
from .io.formats import load as load, load_evidence as load_evidence, save as save
from .models.bayesian import BayesianNetwork as BayesianNetwork
from .models.markov import FactorGraph as FactorGraph, MarkovNetwork as MarkovNetwork
from .models.model import Model as Model
from .models.nodes import (
    Categorical as Categorical,
    Decision as Decision,
    Indicator as Indicator,
    Product as Product,
    Sum as Sum,
)
from .models.noisy import NoisyMax as NoisyMax, NoisyOr as NoisyOr
from .models.numeric_leaves import Gaussian as Gaussian, Histogram as Histogram, Poisson as Poisson
from .models.rbm import RBM as RBM
from .models.spn import SPN as SPN
from .models.steps import Step as Step, Steps as Steps
