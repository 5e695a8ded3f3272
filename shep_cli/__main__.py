"""`python -m shep_cli`."""

from shep_cli.main import main

if __name__ == "__main__":
    main()
