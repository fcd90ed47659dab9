"""`python run_system.py` is the `smarttarget` command."""

from console.cli import main

if __name__ == "__main__":
    main()
