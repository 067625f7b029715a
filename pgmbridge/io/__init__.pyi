from .agrum import from_pyagrum as from_pyagrum, to_pyagrum as to_pyagrum
from .exchange import (
    from_pgmpy as from_pgmpy,
    from_sklearn as from_sklearn,
    to_pgmpy as to_pgmpy,
    to_sklearn as to_sklearn,
)
from .formats import FORMATS as FORMATS, load as load, load_evidence as load_evidence, save as save
