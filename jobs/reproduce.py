"""Reproduce the paper: `spark-submit jobs/reproduce.py`, with the flags of `ssmil reproduce`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["reproduce", "--engine", "spark", *sys.argv[1:]]))
