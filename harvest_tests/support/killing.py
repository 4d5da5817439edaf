"""Backfills that are killed midway. Each is forked from one process that has loaded Dagster."""

import importlib
import multiprocessing
import os
import signal

import sqlalchemy

from harvest_assets.cli import main

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(["harvest_assets.definitions"])


def backfill_is_killed(trap, place):
    """Says whether the backfill died of the trap, which is `after_call` or `after_statement`."""
    process = _FORKS.Process(target=_backfill, args=(dict(os.environ), trap, place))
    process.start()
    process.join()
    return process.exitcode == -signal.SIGKILL


def after_call(function):
    module_name, _, name = function.partition(":")
    module = importlib.import_module(module_name)
    step = getattr(module, name)
    setattr(module, name, lambda *arguments, **options: (step(*arguments, **options), _die()))


def after_statement(beginning):
    @sqlalchemy.event.listens_for(sqlalchemy.Engine, "after_cursor_execute")
    def watch(connection, cursor, statement, *rest):
        if statement.strip().startswith(beginning):
            _die()


def _die():
    os.kill(os.getpid(), signal.SIGKILL)


def _backfill(environment, trap, place):
    os.environ.clear()  # It is that of the test which forked first.
    os.environ.update(environment)
    trap(place)
    main(["backfill"])
