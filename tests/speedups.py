"""Work that thousands of tests would repeat, done once in each process with the same result."""

import gc
import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from functools import cache, wraps
from pathlib import Path

import httpcore2
import sqlite_utils
from jsonschema import Draft202012Validator

from slipmark.ledger.schema import migrations

MEMORY_FOLDER = Path("/dev/shm")
MEMORY_NEEDED = 2**31


def cache_bytecode():
    """Let tests and their subprocesses reuse compiled source, whatever the environment says."""
    sys.dont_write_bytecode = False
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


def keep_temporary_files_in_memory():
    """Spare each commit its wait for the disk. Setting TMPDIR turns this off."""
    if "TMPDIR" in os.environ or not os.access(MEMORY_FOLDER, os.W_OK):
        return
    # A container's is often small, and cannot hold programs.
    runs_programs = not os.statvfs(MEMORY_FOLDER).f_flag & os.ST_NOEXEC
    if runs_programs and shutil.disk_usage(MEMORY_FOLDER).free > MEMORY_NEEDED:
        tempfile.tempdir = os.environ["TMPDIR"] = str(MEMORY_FOLDER)


def collect_garbage_less_often():
    gc.set_threshold(50_000)


def copy_migrated_databases():
    """Give a blank database a copy of the migrations' result. Any other is migrated as usual."""
    apply = migrations.apply

    @cache
    def migrated():
        with sqlite_utils.Database(memory=True, execute_plugins=False) as blank:
            apply(blank)
            return blank.conn.serialize()

    def copy_or_apply(db, **options):
        if options or set(db.table_names()) - {migrations.migrations_table}:
            return apply(db, **options)
        with closing(sqlite3.connect(":memory:")) as template:
            template.deserialize(migrated())
            return template.backup(db.conn)

    migrations.apply = copy_or_apply


def share_trusted_certificates():
    """Read the certificate authorities once, and not for each HTTP client."""
    httpcore2.default_ssl_context = _remember(
        httpcore2.default_ssl_context,
        lambda **options: (options, os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")),
    )


def check_each_json_schema_once():
    """Each MCP client checks that a tool's schema is valid. Results are still validated."""
    Draft202012Validator.check_schema = staticmethod(
        _remember(Draft202012Validator.check_schema, lambda schema, **options: (schema, options))
    )


def _remember(function, key_of):
    results = {}

    @wraps(function)
    def remembering(*arguments, **options):
        key = json.dumps(key_of(*arguments, **options), default=repr)
        if key not in results:
            results[key] = function(*arguments, **options)
        return results[key]

    return remembering
