"""Cross-validate by user: `spark-submit jobs/evaluate.py`, with the flags of `ssmil evaluate`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["evaluate", "--engine", "spark", *sys.argv[1:]]))
