-- saferetry's schema, version 1. Applying it twice changes nothing.

CREATE TABLE IF NOT EXISTS saferetry_operations (
    version     bigint           NOT NULL,
    created     timestamptz      NOT NULL,
    updated     timestamptz      NOT NULL,
    key_expires timestamptz,
    due         timestamptz,
    purged      boolean          NOT NULL,
    id          text COLLATE "C" PRIMARY KEY,
    key         text COLLATE "C" NOT NULL,
    state       text COLLATE "C" NOT NULL,
    provider    text COLLATE "C" NOT NULL,
    owner       text COLLATE "C" NOT NULL,
    sealed      bytea            NOT NULL
) WITH (
    -- Each operation leaves a dead entry where recovery looks for work.
    autovacuum_vacuum_scale_factor = 0.02, autovacuum_vacuum_threshold = 5000, vacuum_index_cleanup = on
);
-- Ciphertext does not compress.
ALTER TABLE saferetry_operations ALTER sealed SET STORAGE EXTERNAL;
-- Queries step over dead entries until the next vacuum. With times rounded, the entries
-- of a busy moment are equal, and PostgreSQL packs them into far fewer pages.
CREATE INDEX IF NOT EXISTS saferetry_operations_list ON saferetry_operations
    (provider, state, purged, date_bin('10 ms', created, TIMESTAMPTZ 'epoch'));
CREATE INDEX IF NOT EXISTS saferetry_operations_due ON saferetry_operations
    (owner, date_bin('10 ms', due, TIMESTAMPTZ 'epoch')) WHERE due IS NOT NULL;

CREATE TABLE IF NOT EXISTS saferetry_secrets (
    number  bigint  PRIMARY KEY,
    label   text    NOT NULL UNIQUE,
    retired boolean NOT NULL
);

-- Applies a batch of compare-and-swap writes; kinds are 0 insert, 1 update, 2 delete
-- and 3 reseal. As a function it takes one round trip and keeps its plans, with
-- nothing prepared or set on a connection. It returns "all" if all were written, and
-- otherwise a letter for each: w for written, c for a conflict, b for busy.
--
-- Callers take an advisory lock on each ID, and skip those that another caller has
-- ("busy"). So they never wait for each other, and a row lock that lasts belongs
-- to some other open transaction. The planner settings keep a plan that was made
-- for an empty table right for a large one.
CREATE OR REPLACE FUNCTION saferetry_write_1(
    kinds smallint[], ids text[], versions bigint[], createds timestamptz[], sealeds bytea[], replaced bytea[],
    keys text[], states text[], providers text[], owners text[],
    updateds timestamptz[], expiries timestamptz[], dues timestamptz[], purgeds boolean[])
RETURNS text
LANGUAGE plpgsql
SET lock_timeout = '2ms'
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
SET enable_hashjoin = off
SET enable_mergejoin = off
SET jit = off
AS $$
DECLARE
    one text;
    written text[];
    busy text[];
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;

    busy := '{}';
    FOREACH one IN ARRAY ids LOOP
        IF NOT pg_try_advisory_xact_lock(hashtextextended(one, 8313473824193475700)) THEN
            busy := busy || one;
        END IF;
    END LOOP;

    IF 0 = ANY (kinds) THEN
        WITH changed AS (
            INSERT INTO saferetry_operations (id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
            SELECT id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged
            FROM (SELECT unnest(kinds), unnest(ids), unnest(versions), unnest(createds), unnest(sealeds), unnest(keys), unnest(states),
                    unnest(providers), unnest(owners), unnest(updateds), unnest(expiries), unnest(dues), unnest(purgeds))
                AS w (kind, id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
            WHERE kind = 0 AND id <> ALL (busy)
            ON CONFLICT (id) DO NOTHING
            RETURNING id)
        SELECT array_agg(id) INTO written FROM changed;
    END IF;

    -- "IS TRUE" keeps the planner from finding rows through any index but the ID's.
    IF 1 = ANY (kinds) THEN
        WITH changed AS (
            UPDATE saferetry_operations o
            SET version = w.version, sealed = w.sealed, key = w.key, state = w.state, provider = w.provider, owner = w.owner,
                updated = w.updated, key_expires = w.key_expires, due = w.due, purged = w.purged
            FROM (SELECT unnest(kinds), unnest(ids), unnest(versions), unnest(createds), unnest(sealeds), unnest(keys), unnest(states),
                    unnest(providers), unnest(owners), unnest(updateds), unnest(expiries), unnest(dues), unnest(purgeds))
                AS w (kind, id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
            WHERE w.kind = 1 AND w.id <> ALL (busy) AND o.id = w.id AND (o.version = w.version - 1 AND o.created = w.created) IS TRUE
            RETURNING o.id)
        SELECT written || array_agg(id) INTO written FROM changed;
    END IF;

    IF 2 = ANY (kinds) THEN
        WITH changed AS (
            DELETE FROM saferetry_operations o
            USING unnest(kinds, ids, versions, createds) AS w (kind, id, version, created)
            WHERE w.kind = 2 AND w.id <> ALL (busy) AND o.id = w.id AND (o.version = w.version AND o.created = w.created) IS TRUE
            RETURNING o.id)
        SELECT written || array_agg(id) INTO written FROM changed;
    END IF;

    IF 3 = ANY (kinds) THEN
        WITH changed AS (
            UPDATE saferetry_operations o SET sealed = w.sealed
            FROM unnest(kinds, ids, versions, sealeds, replaced) AS w (kind, id, version, sealed, prefix)
            WHERE w.kind = 3 AND w.id <> ALL (busy) AND o.id = w.id AND o.version = w.version
                AND substr(o.sealed, 1, length(w.prefix)) = w.prefix
            RETURNING o.id)
        SELECT written || array_agg(id) INTO written FROM changed;
    END IF;

    IF cardinality(written) = cardinality(ids) THEN
        RETURN 'all';
    END IF;
    RETURN (SELECT string_agg(CASE WHEN id = ANY (written) THEN 'w' WHEN id = ANY (busy) THEN 'b' ELSE 'c' END, '' ORDER BY n)
        FROM unnest(ids) WITH ORDINALITY AS w (id, n));
END
$$;

-- The same for one insert or update, which would spend most of its time on the arrays.
CREATE OR REPLACE FUNCTION saferetry_write_one_1(
    kind smallint, w_id text, w_version bigint, w_created timestamptz, w_sealed bytea, replaced bytea,
    w_key text, w_state text, w_provider text, w_owner text,
    w_updated timestamptz, w_key_expires timestamptz, w_due timestamptz, w_purged boolean)
RETURNS text
LANGUAGE plpgsql
SET lock_timeout = '2ms'
SET plan_cache_mode = force_generic_plan
SET enable_seqscan = off
AS $$
BEGIN
    IF current_setting('synchronous_commit') = 'off' THEN
        PERFORM set_config('synchronous_commit', 'on', true);
    END IF;
    IF NOT pg_try_advisory_xact_lock(hashtextextended(w_id, 8313473824193475700)) THEN
        RETURN 'b';
    ELSIF kind = 0 THEN
        INSERT INTO saferetry_operations (id, version, created, sealed, key, state, provider, owner, updated, key_expires, due, purged)
        VALUES (w_id, w_version, w_created, w_sealed, w_key, w_state, w_provider, w_owner, w_updated, w_key_expires, w_due, w_purged)
        ON CONFLICT (id) DO NOTHING;
    ELSE
        UPDATE saferetry_operations
        SET version = w_version, sealed = w_sealed, key = w_key, state = w_state, provider = w_provider, owner = w_owner,
            updated = w_updated, key_expires = w_key_expires, due = w_due, purged = w_purged
        WHERE id = w_id AND (version = w_version - 1 AND created = w_created) IS TRUE;
    END IF;
    RETURN CASE WHEN FOUND THEN 'all' ELSE 'c' END;
END
$$;

-- The first row's "store" tells these tables from those of another store.
CREATE TABLE IF NOT EXISTS saferetry_schema (version integer PRIMARY KEY, store text NOT NULL DEFAULT gen_random_uuid());
INSERT INTO saferetry_schema (version) VALUES (1) ON CONFLICT DO NOTHING;
