"""`python run_system.py` is the `smarttarget` command."""

from console.cli.main import main

if __name__ == "__main__":
    main()
