"""`python -m bayeslogit` is the `bayeslogit` command."""

from bayeslogit.cli import main

raise SystemExit(main())
