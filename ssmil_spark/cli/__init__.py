"""The `ssmil` command: flags, progress and exit codes."""
