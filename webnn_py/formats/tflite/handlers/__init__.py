"""One module a family of operators. Importing a module registers its handlers."""

from webnn_py.extras import import_families
from webnn_py.formats.tflite.node import HANDLERS as HANDLERS

import_families(__name__, __path__)
