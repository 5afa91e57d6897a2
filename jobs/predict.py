"""Score users: `spark-submit jobs/predict.py`, with the flags of `ssmil predict`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["predict", "--engine", "spark", *sys.argv[1:]]))
