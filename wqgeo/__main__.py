"""``python -m wqgeo``."""

from wqgeo.cli.main import main

if __name__ == "__main__":
    main()
