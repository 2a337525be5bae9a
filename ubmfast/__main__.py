import sys

from ubmfast.cli import main

sys.exit(main())
