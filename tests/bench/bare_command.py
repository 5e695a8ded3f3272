"""The least that a command built on Shep's libraries can cost."""

import peewee  # noqa: F401
import platformdirs  # noqa: F401
import typer

app = typer.Typer(add_completion=False)


@app.command()
def nothing():
    print("done")


if __name__ == "__main__":
    app()
