"""`python -m openmonitor` is the `openmonitor` command."""

from openmonitor.app.cli import main

if __name__ == "__main__":
    raise SystemExit(main())
