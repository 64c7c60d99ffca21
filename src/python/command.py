#!python
"""pip installs this as each command. It becomes the program of its name that the package carries.

The package is not imported, as NumPy would add a fifth of a second to every run.
"""

import importlib.util
import os
import signal
import sys

package = importlib.util.find_spec("astra_c")
if package is None or package.origin is None:
    sys.exit(f"{sys.argv[0]}: {sys.executable} has no astra_c; install it again")
for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
    signal.signal(ignored_by_python, signal.SIG_DFL)
name = os.path.basename(os.path.realpath(sys.argv[0]))
os.execv(os.path.join(os.path.dirname(package.origin), "bin", name), sys.argv)
