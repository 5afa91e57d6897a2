"""Measure scaling: `spark-submit jobs/scaling.py`, with the flags of `ssmil scaling`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["scaling", "--engine", "spark", *sys.argv[1:]]))
