from .conversions import conversion as conversion, elimination as elimination, round_trip as round_trip
from .graphs import graph as graph, trails as trails
from .junction import junction_tree as junction_tree
from .picture import Picture as Picture, side_by_side as side_by_side
from .plots import (
    autocorrelation as autocorrelation,
    error_curves as error_curves,
    kl_against_size as kl_against_size,
    learning_curve as learning_curve,
    size_against_treewidth as size_against_treewidth,
    traces as traces,
)
