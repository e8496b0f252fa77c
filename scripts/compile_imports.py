"""Write the bytecode of the modules that partonfit imports, so that its first start is quick.

pip would write that of every installed module, most of which are never used: 140 MB more.
"""

import importlib
import pkgutil
import sys

sys.dont_write_bytecode = False
package = importlib.import_module("partonfit")
for module in pkgutil.walk_packages(package.__path__, "partonfit."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
