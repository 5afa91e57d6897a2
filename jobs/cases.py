"""List the confirmed users: `spark-submit jobs/cases.py`, with the flags of `ssmil cases`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["cases", "--engine", "spark", *sys.argv[1:]]))
