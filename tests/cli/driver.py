"""Runs the command line in this process, as a real process, or on a pseudo-terminal."""

import io
import json
import logging
import os
import subprocess
import sys
from typing import NamedTuple
from unittest import mock

import pexpect

from shep_cli.main import run
from tests.support.messages import make_message
from tests.support.world import World

PROGRAM = World.command


class Result(NamedTuple):
    code: int
    data: bytes
    err: str

    @property
    def out(self):
        return self.data.decode()


class Cli:
    """Every call checks the exit code, which is 0 unless `code` says otherwise."""

    def __init__(self, config, world=None):
        self.config = config
        self.world = world
        self.environment = {"SHEP_CONFIG": str(config), "SHEP_AUTOCONFIG_URLS": "", "SHEP_DNS_SERVER": ""}

    def __call__(self, *words, stdin=b"", code=0):
        given = stdin.encode() if isinstance(stdin, str) else stdin
        streams = [io.TextIOWrapper(io.BytesIO(data), "utf-8", write_through=True) for data in (given, b"", b"")]
        with (
            mock.patch.multiple(sys, **dict(zip(("stdin", "stdout", "stderr"), streams, strict=True))),
            mock.patch.dict(os.environ, self.environment),
            mock.patch("gc.freeze"),
            mock.patch.multiple(logging.getLogger("shep"), handlers=[], propagate=True),
        ):
            status = run([str(word) for word in words])
        return _checked(Result(status, streams[1].buffer.getvalue(), streams[2].buffer.getvalue().decode()), code)

    def json(self, *words, **settings):
        return json.loads(self(*words, "--json", **settings).out)

    def process(self, *words, stdin=b"", code=0, env=None):
        done = subprocess.run(
            [*PROGRAM, *map(str, words)], input=stdin, capture_output=True, timeout=60, env=env or self.env()
        )
        return _checked(Result(done.returncode, done.stdout, done.stderr.decode()), code)

    def start(self, *words):
        pipe = subprocess.PIPE
        return subprocess.Popen([*PROGRAM, *words], stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=self.env())

    def terminal(self, *words, **variables):
        arguments = [*PROGRAM[1:], *map(str, words)]
        return pexpect.spawn(PROGRAM[0], arguments, env=self.env(TERM="xterm", **variables), encoding="utf-8")

    def env(self, **variables):
        return {**os.environ, **self.environment, **variables}

    @property
    def server(self):
        return self.world.server

    def receive(self, *subjects, folder="INBOX", **details):
        """Delivers and syncs a message for each subject, and returns their ids."""
        for subject in subjects:
            self.server.append(folder, make_message(subject, **details))
        self("sync")
        listed = self.listed("--folder", folder)
        return [listed[subject]["id"] for subject in subjects]

    def receive_raw(self, raw):
        self.server.append("INBOX", raw)
        self("sync")
        return max(self.json("list", "--format", "ids")["ids"])

    def listed(self, *words):
        return {message["subject"]: message for message in self.json("list", *words)["messages"]}

    def rows(self, *words):
        return self.json("queue", "list", *words)["rows"]

    def server_flags(self, folder="INBOX"):
        return {message.subject: message.flags for message in self.server.messages(folder)}


def finish(child):
    """The exit code of a run on a terminal."""
    child.expect(pexpect.EOF)
    child.close()
    return child.exitstatus


def _checked(result, code):
    assert "Traceback" not in result.err, result.err
    assert result.code == code, result
    return result
