"""The tables. A released migration never changes: add another below it."""

from typing import Literal

from sqlite_utils import Database, Migrations

migrations = Migrations("slipmark")

# Each is rebuilt from the log and compared, in the order of these columns, by `ledger verify`.
READ_TABLES = {
    "properties": "name",
    "keys": "seq",
    "decisions": "id",
    "tallies": "channel, via, status",
    "links": "decision, kind, other",
    "pairs": "decision, other, seq",
    "votes": "decision, motion, person",
    "history": "decision, seq",
    "cards": "decision",
    "channels": "id",
    "tokens": "id",
    "activity": "seq",
    "runs": "id",
    "pulls": "repo, number",
    "reliances": "repo, number, decision",
    "overrides": "id",
    "requests": "id",
    "landings": "repo, commit_sha, event",
    "rule_changes": "seq",
}

# The columns of `decisions` after every migration, so that mypy finds the code that lists them.
DecisionColumn = Literal[
    "id",
    "status",
    "revision",
    "statement",
    "quote",
    "reason",
    "permalink",
    "paths",
    "repo",
    "via",
    "origin",
    "source",
    "imported_by",
    "channel",
    "message_ts",
    "thread_ts",
    "message_state",
    "author",
    "worded_by",
    "confidence",
    "proposed_at",
    "updated_at",
    "settled_at",
    "ended_at",
    "superseded_by",
    "worded_seq",
    "expires_at",
    "review_at",
    "exception_to",
    "owner",
    "ruled_out",
    "details",
]

# What the triggers keep in `tallies`, so that counting decisions does not read them all.
TALLIES = """SELECT coalesce(channel, '') AS channel, via, status, count(*) AS decisions
             FROM decisions GROUP BY 1, 2, 3"""

_COUNT = """
    INSERT INTO tallies VALUES (coalesce(new.channel, ''), new.via, new.status, 1)
        ON CONFLICT DO UPDATE SET decisions = decisions + 1;
"""
_UNCOUNT = """
    UPDATE tallies SET decisions = decisions - 1
        WHERE (channel, via, status) = (coalesce(old.channel, ''), old.via, old.status);
    DELETE FROM tallies WHERE decisions = 0
        AND (channel, via, status) = (coalesce(old.channel, ''), old.via, old.status);
"""

_QUEUE = """
    CREATE TABLE {name} (
        id INTEGER PRIMARY KEY, key TEXT NOT NULL UNIQUE, topic TEXT NOT NULL, lane TEXT NOT NULL,
        payload TEXT, queued_at REAL NOT NULL, not_before REAL NOT NULL,
        attempts INTEGER NOT NULL DEFAULT 0, round INTEGER NOT NULL DEFAULT 0
    ) STRICT;
    CREATE INDEX {name}_waiting ON {name} (topic, id) WHERE payload IS NOT NULL;
    CREATE INDEX {name}_postponed ON {name} (not_before) WHERE payload IS NOT NULL;
"""


@migrations(name="001_log")
def _log(db: Database) -> None:
    db.executescript("""
        CREATE TABLE entries (
            seq INTEGER PRIMARY KEY, body TEXT NOT NULL, hash BLOB NOT NULL, nodes BLOB NOT NULL
        ) STRICT;
        CREATE TRIGGER entries_never_change BEFORE UPDATE ON entries
            BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
        CREATE TRIGGER entries_never_go BEFORE DELETE ON entries
            BEGIN SELECT raise(ABORT, 'the log is append-only'); END;
        CREATE TABLE fields (
            seq INTEGER NOT NULL, name TEXT NOT NULL, salt BLOB NOT NULL, text TEXT NOT NULL,
            PRIMARY KEY (seq, name)
        ) STRICT, WITHOUT ROWID;
        CREATE TABLE keys (seq INTEGER PRIMARY KEY, key TEXT NOT NULL) STRICT;
        CREATE TABLE marks (
            key TEXT PRIMARY KEY, value TEXT NOT NULL, expires REAL
        ) STRICT, WITHOUT ROWID;
    """)
    for name in ("inbox", "outbox"):
        db.executescript(_QUEUE.format(name=name))


@migrations(name="002_decisions")
def _decisions(db: Database) -> None:
    db.executescript("""
        CREATE TABLE properties (name TEXT PRIMARY KEY, value TEXT NOT NULL) STRICT;
        CREATE TABLE decisions (
            id INTEGER PRIMARY KEY, status TEXT NOT NULL, revision INTEGER NOT NULL,
            statement TEXT, quote TEXT, reason TEXT, permalink TEXT,
            paths TEXT NOT NULL, repo TEXT,
            via TEXT NOT NULL, origin TEXT UNIQUE, source TEXT, imported_by TEXT,
            channel TEXT, message_ts TEXT, thread_ts TEXT, message_state TEXT,
            author TEXT, worded_by TEXT, confidence INTEGER,
            proposed_at TEXT NOT NULL, updated_at TEXT NOT NULL, settled_at TEXT, ended_at TEXT,
            superseded_by INTEGER, worded_seq INTEGER NOT NULL
        ) STRICT;
        CREATE INDEX decisions_by_status ON decisions (status, updated_at);
        CREATE INDEX decisions_by_waiting ON decisions (updated_at, status, channel)
            WHERE status IN ('proposed', 'contested');
        CREATE INDEX decisions_by_unratified ON decisions (id)
            WHERE status IN ('proposed', 'contested', 'rejected');
        CREATE INDEX decisions_by_scope ON decisions (status) WHERE paths != '[]';
        CREATE INDEX decisions_by_wording ON decisions (worded_seq);
        CREATE INDEX decisions_by_words ON decisions (rtrim(statement, '.!') COLLATE NOCASE);
        CREATE INDEX decisions_by_message ON decisions (channel, message_ts);
        CREATE INDEX decisions_by_source ON decisions (source) WHERE source IS NOT NULL;
        CREATE TABLE links (
            decision INTEGER NOT NULL, kind TEXT NOT NULL, other INTEGER NOT NULL,
            PRIMARY KEY (decision, kind, other)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX links_backwards ON links (other, kind);
        CREATE TABLE votes (
            decision INTEGER NOT NULL, motion TEXT NOT NULL, person TEXT NOT NULL,
            seq INTEGER NOT NULL, how TEXT, reason TEXT,
            PRIMARY KEY (decision, motion, person)
        ) STRICT, WITHOUT ROWID;
        CREATE TABLE history (
            decision INTEGER NOT NULL, seq INTEGER NOT NULL, at TEXT NOT NULL,
            event TEXT NOT NULL, status TEXT NOT NULL, actor TEXT, text TEXT,
            PRIMARY KEY (decision, seq)
        ) STRICT, WITHOUT ROWID;
        CREATE TABLE cards (
            decision INTEGER PRIMARY KEY, channel TEXT NOT NULL, ts TEXT NOT NULL, thread_ts TEXT,
            revision INTEGER NOT NULL, shown_ts TEXT NOT NULL
        ) STRICT;
        CREATE INDEX cards_by_message ON cards (channel, ts);
        CREATE INDEX cards_by_thread ON cards (channel, thread_ts);
        CREATE TABLE channels (id TEXT PRIMARY KEY, private INTEGER NOT NULL, name TEXT) STRICT;
        CREATE TABLE tokens (
            id INTEGER PRIMARY KEY, sha256 TEXT NOT NULL UNIQUE, name TEXT, owner TEXT,
            scopes TEXT NOT NULL, repos TEXT NOT NULL,
            created_at TEXT NOT NULL, expires_at TEXT, revoked_at TEXT
        ) STRICT;
    """)
    db.executescript(f"""
        CREATE TABLE tallies (
            channel TEXT NOT NULL, via TEXT NOT NULL, status TEXT NOT NULL,
            decisions INTEGER NOT NULL, PRIMARY KEY (channel, via, status)
        ) STRICT, WITHOUT ROWID;
        CREATE TRIGGER tally_insert AFTER INSERT ON decisions BEGIN {_COUNT} END;
        CREATE TRIGGER tally_delete AFTER DELETE ON decisions BEGIN {_UNCOUNT} END;
        CREATE TRIGGER tally_update AFTER UPDATE OF status ON decisions
            BEGIN {_UNCOUNT} {_COUNT} END;
    """)


@migrations(name="003_search")
def _search(db: Database) -> None:
    db.executescript("""
        CREATE VIRTUAL TABLE search_terms USING fts5(terms, tokenize='ascii');
        CREATE VIRTUAL TABLE search_postings USING fts5vocab(search_terms, instance);
        CREATE TABLE search_counts (
            term TEXT NOT NULL, channel TEXT NOT NULL, statements INTEGER NOT NULL,
            PRIMARY KEY (term, channel)
        ) STRICT, WITHOUT ROWID;
        CREATE TABLE search_vectors (
            model TEXT NOT NULL, worded_seq INTEGER NOT NULL, decision INTEGER NOT NULL,
            vector BLOB NOT NULL, UNIQUE (model, worded_seq), UNIQUE (decision, model)
        ) STRICT;
    """)


@migrations(name="004_activity")
def _activity(db: Database) -> None:
    db.executescript("""
        CREATE TABLE activity (
            seq INTEGER PRIMARY KEY, at TEXT NOT NULL, kind TEXT NOT NULL, outcome TEXT NOT NULL,
            actor TEXT NOT NULL, repo TEXT
        ) STRICT;
    """)


@migrations(name="005_pulls")
def _pulls(db: Database) -> None:
    db.executescript("""
        CREATE TABLE runs (
            id INTEGER PRIMARY KEY, seq INTEGER NOT NULL, at TEXT NOT NULL, repo TEXT NOT NULL,
            number INTEGER, commit_sha TEXT NOT NULL, passed INTEGER NOT NULL, origin TEXT UNIQUE
        ) STRICT;
        CREATE INDEX runs_by_pull ON runs (repo, number);
        CREATE INDEX runs_by_time ON runs (at);
        CREATE TABLE pulls (
            repo TEXT NOT NULL, number INTEGER NOT NULL, run INTEGER NOT NULL,
            passed INTEGER NOT NULL, open INTEGER NOT NULL, channel TEXT, thread_ts TEXT,
            PRIMARY KEY (repo, number)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX pulls_open ON pulls (run) WHERE open = 1;
        CREATE INDEX pulls_by_thread ON pulls (channel, thread_ts);
        CREATE TABLE reliances (
            repo TEXT NOT NULL, number INTEGER NOT NULL, decision INTEGER NOT NULL,
            ledger_size INTEGER NOT NULL, PRIMARY KEY (repo, number, decision)
        ) STRICT, WITHOUT ROWID;
        CREATE TABLE overrides (
            id INTEGER PRIMARY KEY, seq INTEGER NOT NULL, at TEXT NOT NULL, repo TEXT NOT NULL,
            number INTEGER NOT NULL, expires_at TEXT, ended TEXT, ended_at TEXT, ended_seq INTEGER
        ) STRICT;
        CREATE INDEX overrides_by_pull ON overrides (repo, number);
        CREATE INDEX overrides_to_expire ON overrides (expires_at) WHERE ended IS NULL;
        CREATE TABLE requests (
            id INTEGER PRIMARY KEY, seq INTEGER NOT NULL, at TEXT NOT NULL, repo TEXT,
            number INTEGER, asked_by TEXT NOT NULL, status TEXT NOT NULL, decided_seq INTEGER,
            channel TEXT, ts TEXT
        ) STRICT;
        CREATE INDEX requests_by_pull ON requests (repo, number);
        CREATE INDEX requests_by_status ON requests (status, asked_by);
        CREATE INDEX requests_by_card ON requests (channel, ts);
        CREATE TABLE landings (
            repo TEXT NOT NULL, commit_sha TEXT NOT NULL, event TEXT NOT NULL,
            seq INTEGER NOT NULL, at TEXT NOT NULL, run INTEGER,
            PRIMARY KEY (repo, commit_sha, event)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX landings_by_time ON landings (at);
        CREATE INDEX landings_by_run ON landings (run);
        CREATE TABLE rule_changes (seq INTEGER PRIMARY KEY, at TEXT NOT NULL) STRICT;
    """)


@migrations(name="006_decision_parts")
def _decision_parts(db: Database) -> None:
    db.executescript("""
        ALTER TABLE decisions ADD COLUMN expires_at TEXT;
        ALTER TABLE decisions ADD COLUMN review_at TEXT;
        ALTER TABLE decisions ADD COLUMN exception_to INTEGER;
        ALTER TABLE decisions ADD COLUMN owner TEXT;
        ALTER TABLE decisions ADD COLUMN ruled_out TEXT;
        ALTER TABLE decisions ADD COLUMN details TEXT;
        CREATE INDEX decisions_by_expiry ON decisions (status, expires_at)
            WHERE expires_at IS NOT NULL;
        CREATE INDEX decisions_by_review ON decisions (status, review_at)
            WHERE review_at IS NOT NULL;
        CREATE INDEX decisions_by_rule ON decisions (exception_to) WHERE exception_to IS NOT NULL;
        CREATE INDEX decisions_ruling_out ON decisions (status) WHERE ruled_out IS NOT NULL;
    """)


@migrations(name="007_pairs")
def _pairs(db: Database) -> None:
    db.executescript("""
        CREATE TABLE pairs (
            decision INTEGER NOT NULL, other INTEGER NOT NULL, state TEXT NOT NULL,
            seq INTEGER NOT NULL, at TEXT NOT NULL, cause INTEGER NOT NULL,
            undone_seq INTEGER, undone_at TEXT, PRIMARY KEY (decision, other, seq)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX pairs_by_cause ON pairs (cause);
    """)


@migrations(name="008_successors")
def _successors(db: Database) -> None:
    db.executescript("""
        CREATE INDEX decisions_by_successor ON decisions (superseded_by)
            WHERE superseded_by IS NOT NULL;
    """)


@migrations(name="009_record_search")
def _record_search(db: Database) -> None:
    db.executescript("""
        CREATE TABLE search_records (
            decision INTEGER PRIMARY KEY, worded_seq INTEGER NOT NULL, channel TEXT,
            whole INTEGER NOT NULL
        ) STRICT;
        CREATE INDEX search_records_by_wording ON search_records (worded_seq);
        CREATE TABLE search_record_terms (
            term TEXT NOT NULL, decision INTEGER NOT NULL, weight INTEGER NOT NULL,
            PRIMARY KEY (term, decision)
        ) STRICT, WITHOUT ROWID;
        CREATE INDEX search_record_terms_by_decision ON search_record_terms (decision);
        CREATE TABLE search_passages (
            model TEXT NOT NULL, worded_seq INTEGER NOT NULL, decision INTEGER NOT NULL,
            vector BLOB, passages BLOB, UNIQUE (model, worded_seq), UNIQUE (decision, model)
        ) STRICT;
        CREATE INDEX search_passages_emptied ON search_passages (model) WHERE passages IS NULL;
    """)


@migrations(name="010_scope_paths")
def _scope_paths(db: Database) -> None:
    # An edit hook tests every decision's paths, and must not read each one's row to do it.
    db.executescript("""
        DROP INDEX decisions_by_scope;
        CREATE INDEX decisions_by_scope ON decisions (status, paths) WHERE paths != '[]';
    """)


@migrations(name="011_oauth")
def _oauth(db: Database) -> None:
    db.executescript("""
        CREATE TABLE oauth_clients (
            id TEXT PRIMARY KEY, name TEXT, redirect_uris TEXT NOT NULL, auth_method TEXT NOT NULL,
            secret_sha256 TEXT, scope TEXT NOT NULL, registered_at TEXT NOT NULL
        ) STRICT;
        CREATE TABLE oauth_sign_ins (
            id TEXT PRIMARY KEY, code TEXT NOT NULL UNIQUE,
            authorization_sha256 TEXT NOT NULL UNIQUE, client TEXT NOT NULL, request TEXT NOT NULL,
            status TEXT NOT NULL, person TEXT, token INTEGER, expires_at TEXT NOT NULL
        ) STRICT;
        CREATE TABLE oauth_grants (
            token INTEGER PRIMARY KEY, client TEXT NOT NULL, access_sha256 TEXT NOT NULL,
            access_expires_at TEXT NOT NULL, refresh_sha256 TEXT NOT NULL,
            refreshed_at TEXT NOT NULL
        ) STRICT;
    """)


@migrations(name="012_browsing")
def _browsing(db: Database) -> None:
    # With `settled_at` at their end, App Home's chart is counted without reading any row.
    db.executescript("""
        CREATE INDEX decisions_by_channel ON decisions
            (coalesce(channel, ''), status, coalesce(settled_at, proposed_at), id, settled_at);
        CREATE INDEX decisions_by_owner ON decisions
            (coalesce(owner, author) COLLATE NOCASE, status, coalesce(settled_at, proposed_at))
            WHERE coalesce(owner, author) IS NOT NULL;
        CREATE INDEX decisions_by_ending ON decisions
            (coalesce(channel, ''), status, coalesce(ended_at, updated_at), id, settled_at)
            WHERE status = 'superseded' OR status = 'retired' OR status = 'rejected';
    """)
