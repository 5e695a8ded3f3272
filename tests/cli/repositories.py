"""A git repository with a patch series, and a clone that lacks it."""

import os
import subprocess

IDENTITY = ("-c", "user.name=Zoë Ada", "-c", "user.email=ada@example.org")


def git(folder, *words, stdin=b"", env=None):
    done = subprocess.run(
        ["git", *IDENTITY, *map(str, words)], cwd=folder, input=stdin, capture_output=True, env=env or os.environ
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.decode()


def make_series(folder, *format_options):
    source, clone = folder / "source", folder / "clone"
    git(folder, "init", source)
    for step in range(4):
        with (source / "notes.txt").open("a", encoding="utf-8") as notes:
            notes.write(f"line {step}, café\n.\n")
        git(source, "add", ".")
        git(source, "commit", "-m", f"Step {step}\n\nFrom here on it differs.\n.\nNaïve.")
        if step == 0:
            git(folder, "clone", source, clone)
    git(source, "format-patch", "-3", "-o", folder / "patches", *format_options)
    return source, clone, sorted((folder / "patches").iterdir())
