"""Run the benchmarks that are named, or all but the cluster's, and print Markdown tables."""

import sys
from importlib import import_module

SECTIONS = ["sampling", "levels", "large", "reports", "groups", "outcomes", "command", "features"]

if __name__ == "__main__":
    section, *names = sys.argv[1:] or [None]
    for name in [section] if section else SECTIONS:
        print(f"\n## {name}\n", flush=True)
        import_module(f"benchmarks.{name}").main(*names)
