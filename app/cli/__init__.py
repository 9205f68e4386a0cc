"""The command line. Heavy modules are imported only by the command that needs them."""

import sqlite3
import sys

import typer

from gazelock.app.cli import exporting, importing, measuring, networks, replaying, reporting, rigs, sessions

app = typer.Typer(
    help="Gaze-contingent psychophysics on people and neural networks, in lockstep.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

for group in (sessions, rigs, replaying, importing, exporting, reporting, networks, measuring):
    app.add_typer(group.commands)


def main() -> None:
    try:
        app()
    except Exception as error:
        from gazelock.paradigms.errors import GazelockError

        if isinstance(error, GazelockError):
            sys.exit(f"Error: {error}")
        if isinstance(error, OSError | sqlite3.OperationalError):
            sys.exit(f"Error: {error}. Check the path, its permissions and the room on its disk.")
        raise
