"""`python -m harvest_assets` is the `harvest` command."""

from harvest_assets.cli import main

if __name__ == "__main__":
    main()
