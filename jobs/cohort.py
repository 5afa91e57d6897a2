"""Select the cohort: `spark-submit jobs/cohort.py`, with the flags of `ssmil cohort`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["cohort", "--engine", "spark", *sys.argv[1:]]))
