"""Convert or generate data: `spark-submit jobs/make_data.py`, with the flags of `ssmil data`."""

import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))
from ssmil_spark.cli.main import main

sys.exit(main(["data", "--engine", "spark", *sys.argv[1:]]))
