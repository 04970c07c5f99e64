"""The tables. A released migration never changes; a change is a new one at the end.

A `*_key` column holds a digest from `keys.py`.
"""

from answerseal._worker.errors import StoreError
from answerseal.service._store import backfill
from answerseal.service._store.sql import Sql

MIGRATIONS = (
    """
    CREATE TABLE answerseal_requests (
        occurrence_id {bytes} NOT NULL,
        tenant_key {bytes} NOT NULL,
        conversation_key {bytes} NOT NULL,
        turn_key {bytes} NOT NULL,
        run_key {bytes},
        kind TEXT NOT NULL,
        opened BIGINT NOT NULL,
        changed BIGINT NOT NULL,
        size BIGINT NOT NULL,
        deadline BIGINT,
        decided_at BIGINT,
        claimed_at BIGINT,
        request TEXT,
        decision TEXT,
        result TEXT,
        resumed INTEGER,
        PRIMARY KEY (occurrence_id, kind)
    );
    CREATE UNIQUE INDEX answerseal_changes ON answerseal_requests (tenant_key, changed);
    CREATE INDEX answerseal_by_turn ON answerseal_requests (conversation_key, turn_key);
    CREATE INDEX answerseal_by_run ON answerseal_requests (run_key, turn_key)
        WHERE run_key IS NOT NULL;
    CREATE INDEX answerseal_open_by_tenant ON answerseal_requests (tenant_key, opened)
        WHERE decided_at IS NULL;
    CREATE INDEX answerseal_open_by_conversation ON answerseal_requests (conversation_key, opened)
        WHERE decided_at IS NULL;
    CREATE INDEX answerseal_open_by_run ON answerseal_requests (run_key, opened)
        WHERE decided_at IS NULL AND run_key IS NOT NULL;
    CREATE INDEX answerseal_open_by_due ON answerseal_requests (deadline, occurrence_id, kind)
        WHERE decided_at IS NULL AND deadline IS NOT NULL;
    CREATE TABLE answerseal_runs (
        run_key {bytes} PRIMARY KEY,
        tenant_key {bytes} NOT NULL,
        names TEXT NOT NULL,
        state TEXT NOT NULL,
        generation BIGINT NOT NULL,
        holder {bytes},
        due_at BIGINT NOT NULL,
        cancelled INTEGER NOT NULL
    );
    CREATE INDEX answerseal_active_runs ON answerseal_runs (due_at)
        WHERE state IN ('queued', 'running');
    CREATE INDEX answerseal_leases ON answerseal_runs (due_at) WHERE state = 'running';
    CREATE TABLE answerseal_stopped_turns (
        conversation_key {bytes} NOT NULL,
        turn_key {bytes} NOT NULL,
        cause TEXT NOT NULL,
        PRIMARY KEY (conversation_key, turn_key)
    )
    """,
    """
    CREATE TABLE answerseal_edges (
        name TEXT PRIMARY KEY,
        secret_hash {bytes} NOT NULL UNIQUE,
        edge TEXT NOT NULL,
        revoked_at BIGINT
    )
    """,
    # Renaming `decision` makes every read and write of a request fail in a process that still runs
    # on schema 2. Such a process knows nothing of policies or the log, and would bypass both.
    """
    ALTER TABLE answerseal_requests RENAME COLUMN decision TO settlement;
    ALTER TABLE answerseal_requests ADD COLUMN created_at BIGINT;
    ALTER TABLE answerseal_requests ADD COLUMN log_index BIGINT;
    ALTER TABLE answerseal_requests ADD COLUMN ending TEXT;
    ALTER TABLE answerseal_requests ADD COLUMN voided INTEGER;
    ALTER TABLE answerseal_requests ADD COLUMN attempt {bytes};
    ALTER TABLE answerseal_requests ADD COLUMN asker TEXT;
    ALTER TABLE answerseal_requests ADD COLUMN votes TEXT;
    ALTER TABLE answerseal_requests ADD COLUMN policy TEXT;
    CREATE INDEX answerseal_due_by_tenant
        ON answerseal_requests (tenant_key, deadline, occurrence_id, kind)
        WHERE decided_at IS NULL AND deadline IS NOT NULL;
    CREATE INDEX answerseal_settled ON answerseal_requests (tenant_key, kind, changed)
        WHERE settlement IS NOT NULL;
    ALTER TABLE answerseal_runs ADD COLUMN attempt {bytes};
    CREATE INDEX answerseal_active_by_tenant ON answerseal_runs (tenant_key, due_at)
        WHERE state IN ('queued', 'running');
    CREATE TABLE answerseal_workers (
        name TEXT PRIMARY KEY,
        secret_hash {bytes} NOT NULL UNIQUE,
        worker TEXT NOT NULL,
        revoked_at BIGINT
    );
    CREATE TABLE answerseal_store (id TEXT NOT NULL);
    CREATE TABLE answerseal_tenants (tenant_key {bytes} PRIMARY KEY, name TEXT NOT NULL);
    CREATE TABLE answerseal_log (
        tenant_key {bytes} NOT NULL,
        position BIGINT NOT NULL,
        entry {bytes} NOT NULL,
        PRIMARY KEY (tenant_key, position)
    ) {clustered};
    CREATE TABLE answerseal_grown_logs (tenant_key {bytes} PRIMARY KEY) {clustered};
    CREATE TABLE answerseal_tree (
        tenant_key {bytes} NOT NULL,
        position BIGINT NOT NULL,
        hashes {bytes} NOT NULL,
        PRIMARY KEY (tenant_key, position)
    ) {clustered};
    CREATE TABLE answerseal_checkpoints (
        tenant_key {bytes} PRIMARY KEY,
        size BIGINT NOT NULL,
        kid TEXT NOT NULL,
        checkpoint TEXT NOT NULL
    );
    CREATE INDEX answerseal_checkpoints_by_key ON answerseal_checkpoints (kid)
    """,
    """
    ALTER TABLE answerseal_edges ADD COLUMN suspended INTEGER;
    ALTER TABLE answerseal_workers ADD COLUMN suspended INTEGER;
    CREATE TABLE answerseal_signers (kid TEXT PRIMARY KEY, revoked INTEGER NOT NULL);
    CREATE TABLE answerseal_place (
        name TEXT NOT NULL,
        timeline BIGINT NOT NULL,
        synchronous INTEGER NOT NULL
    )
    """,
    # Renaming `ending` likewise stops a process on schema 3 or 4. Such a process knows nothing of
    # grants, and would acknowledge an abort or a cancelled run without ending them.
    """
    ALTER TABLE answerseal_requests RENAME COLUMN ending TO closed_for;
    ALTER TABLE answerseal_requests ADD COLUMN grants TEXT;
    CREATE TABLE answerseal_grants (
        digest {bytes} PRIMARY KEY,
        tenant_key {bytes} NOT NULL,
        conversation_key {bytes} NOT NULL,
        occurrence_id {bytes} NOT NULL,
        scope_digest {bytes} NOT NULL,
        kid TEXT NOT NULL,
        expires_at BIGINT NOT NULL,
        ended_at BIGINT,
        log_index BIGINT NOT NULL,
        uses BIGINT NOT NULL,
        record TEXT NOT NULL,
        evidence TEXT NOT NULL
    );
    CREATE UNIQUE INDEX answerseal_grants_by_scope
        ON answerseal_grants (conversation_key, scope_digest) WHERE ended_at IS NULL;
    CREATE INDEX answerseal_grants_by_tenant
        ON answerseal_grants (tenant_key, expires_at) WHERE ended_at IS NULL;
    CREATE INDEX answerseal_grants_by_request ON answerseal_grants (occurrence_id)
    """,
    """
    ALTER TABLE answerseal_requests ADD COLUMN recount INTEGER;
    UPDATE answerseal_requests SET recount = 1 WHERE decided_at IS NULL AND votes IS NOT NULL;
    CREATE INDEX answerseal_to_recount ON answerseal_requests (recount) WHERE recount IS NOT NULL
    """,
)
_BACKFILLS = {3: backfill.run}

FIRST_WITH_A_PLACE = 4


def is_current(found: int) -> bool:
    if found > len(MIGRATIONS):
        problem = f"the store has schema {found} and this answerseal knows {len(MIGRATIONS)}"
        raise StoreError("schema_too_new", problem + "; upgrade answerseal")
    return found == len(MIGRATIONS)


def version(sql: Sql) -> int:
    found: int = sql.execute("SELECT max(version) FROM answerseal_schema").fetchone()[0] or 0
    return found


def migrate(sql: Sql, bytes_type: str) -> int:
    """Bring the schema up to date, under the whole store's lock. Gives the version it had."""
    sql.execute("CREATE TABLE IF NOT EXISTS answerseal_schema (version INTEGER PRIMARY KEY)")
    clustered = "WITHOUT ROWID" if bytes_type == "BLOB" else ""
    first = version(sql)
    while not is_current(found := version(sql)):
        script = MIGRATIONS[found].format(bytes=bytes_type, clustered=clustered)
        for statement in script.split(";"):
            sql.execute(statement)
        if fill := _BACKFILLS.get(found + 1):
            fill(sql)
        sql.execute("INSERT INTO answerseal_schema VALUES (?)", (found + 1,))
    return first
