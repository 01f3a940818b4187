"""`python -m dephase` is the `dephase` command."""

from dephase.cli import main

if __name__ == "__main__":
    main()
