"""Entry point of `python -m markovrep`."""

import sys

from markovrep.cli import main

sys.exit(main())
