"""Events as named features, before a model gives those features their slots."""

cimport cython
from libc.stdlib cimport free

import numpy as np

include "features/names.pxi"
include "features/terms.pxi"
include "features/block.pxi"
include "features/timestamps.pxi"
