"""Write the review page: `spark-submit jobs/report.py`, with the flags of `ssmil report`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["report", "--engine", "spark", *sys.argv[1:]]))
