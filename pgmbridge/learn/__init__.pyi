from .boltzmann.training import rbm as rbm
from .circuits.structure import spn as spn
from .columns import variables as variables
from .estimators import Classifier as Classifier, Imputer as Imputer
from .fitting import parameters as parameters
from .networks.scores import score as score
from .networks.structure import bayesian_network as bayesian_network
from .online.cluster import distributed as distributed
from .online.learner import OnlineLearner as OnlineLearner
from .ranges import discretize as discretize
