"""``python -m pgmpy_brain``."""

from pgmpy_brain.cli import main

if __name__ == "__main__":
    main(prog_name="pgmpy-brain")
