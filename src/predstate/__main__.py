import sys

from predstate.cli.app import main

sys.exit(main())
