-- Each write is one call, which commits before it answers. So no lock on a row or a table ever
-- waits for a client, however long that client is frozen.
--
-- Advisory locks have 1936158310 ("sgnf") as their first key. The second is a lease's epoch, or
-- 0 to migrate, -1 to name a run, or -2 for content, which is shared to add and exclusive to erase.

CREATE TABLE signoff.ledger (format integer NOT NULL, identity uuid NOT NULL);
INSERT INTO signoff.ledger VALUES (0, gen_random_uuid());

-- No two leases have the same epoch, even if a run is deleted and its id is used again.
CREATE SEQUENCE signoff.epochs AS integer;

-- A deleted run whose id could be given out by default stays, with a seq of 0.
CREATE TABLE signoff.runs (
    id text COLLATE "C" PRIMARY KEY,
    epoch integer NOT NULL,
    seq integer NOT NULL,
    hash text NOT NULL,
    place bigint GENERATED ALWAYS AS IDENTITY
) WITH (fillfactor = 50);

-- The last event of each write bears its `batch`, by which a second try finds the first.
CREATE TABLE signoff.events (
    run text COLLATE "C" NOT NULL,
    seq integer NOT NULL,
    at double precision NOT NULL,
    body text NOT NULL,
    hash text NOT NULL,
    once bytea,
    batch uuid,
    PRIMARY KEY (run, seq)
);

-- One key, since given the run apart the planner may choose to read through all of its events.
CREATE FUNCTION signoff.once_key(run text, once bytea) RETURNS bytea LANGUAGE sql IMMUTABLE AS $$
    SELECT sha256((run || ' ')::bytea || once)
$$;
CREATE UNIQUE INDEX events_once ON signoff.events (signoff.once_key(run, once))
WHERE once IS NOT NULL;
CREATE INDEX events_batch ON signoff.events (batch) WHERE batch IS NOT NULL;
CREATE INDEX events_first ON signoff.events (hash) WHERE seq = 1;

CREATE TABLE signoff.blobs (hash text COLLATE "C" PRIMARY KEY, data bytea NOT NULL);

-- A run hands in all the content that it needs, even what another has stored already.
CREATE TABLE signoff.uses (
    run text COLLATE "C" NOT NULL, hash text COLLATE "C" NOT NULL, PRIMARY KEY (hash, run)
);
CREATE INDEX uses_run ON signoff.uses (run);

CREATE TABLE signoff.projections (
    run text COLLATE "C" NOT NULL, name text NOT NULL, data bytea NOT NULL, PRIMARY KEY (run, name)
);

CREATE FUNCTION signoff.is_held(epoch integer) RETURNS boolean LANGUAGE sql AS $$
    SELECT EXISTS (
        SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (1936158310, epoch::oid, 2)
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )
$$;

-- The caller has locked the run. Times come as Python prints them, since that is what is hashed.
CREATE FUNCTION signoff.extend(
    head signoff.runs, _batch uuid,
    ats text[], bodies text[], onces bytea[], names text[], contents bytea[]
) RETURNS integer LANGUAGE plpgsql AS $$
DECLARE
    last integer := head.seq + cardinality(ats);
    event record;
BEGIN
    IF cardinality(names) > 0 THEN
        PERFORM pg_advisory_xact_lock_shared(1936158310, -2);
        -- In order, so that two runs that bring the same content cannot deadlock.
        INSERT INTO signoff.blobs SELECT * FROM unnest(names, contents) ORDER BY 1
        ON CONFLICT DO NOTHING;
        INSERT INTO signoff.uses SELECT head.id, unnest(names) ON CONFLICT DO NOTHING;
    END IF;
    FOR event IN SELECT * FROM unnest(ats, bodies, onces) AS given (at, body, once) LOOP
        head.seq := head.seq + 1;
        head.hash := encode(sha256(convert_to(
            concat_ws(E'\n', head.hash, head.seq, event.at, event.body), 'UTF8'
        )), 'hex');
        INSERT INTO signoff.events VALUES (
            head.id, head.seq, event.at::double precision, event.body, head.hash, event.once,
            CASE WHEN head.seq = last THEN _batch END
        );
    END LOOP;
    UPDATE signoff.runs SET seq = head.seq, hash = head.hash WHERE id = head.id;
    RETURN last;
END $$;

CREATE FUNCTION signoff.bears(_run text, onces bytea[]) RETURNS boolean LANGUAGE plpgsql AS $$
DECLARE
    _once bytea;
BEGIN
    FOREACH _once IN ARRAY array_remove(onces, NULL) LOOP
        PERFORM FROM signoff.events
        WHERE once IS NOT NULL AND signoff.once_key(run, once) = signoff.once_key(_run, _once);
        IF FOUND THEN RETURN true; END IF;
    END LOOP;
    RETURN false;
END $$;

CREATE PROCEDURE signoff.append(
    _run text, _epoch integer, unless bytea[], _batch uuid,
    ats text[], bodies text[], onces bytea[], names text[], contents bytea[],
    INOUT refusal text DEFAULT NULL, INOUT last integer DEFAULT NULL
) LANGUAGE plpgsql AS $$
DECLARE
    head signoff.runs;
BEGIN
    SELECT * INTO head FROM signoff.runs WHERE id = _run AND seq > 0 FOR UPDATE;
    SELECT seq INTO last FROM signoff.events WHERE batch = _batch;
    IF last IS NOT NULL THEN NULL;
    ELSIF head.id IS NULL THEN refusal := 'missing';
    ELSIF head.epoch <> _epoch THEN refusal := 'superseded';
    ELSIF signoff.bears(_run, unless) THEN refusal := 'fenced';
    ELSIF signoff.bears(_run, onces) THEN refusal := 'taken';
    ELSE last := signoff.extend(head, _batch, ats, bodies, onces, names, contents);
    END IF;
    COMMIT;
END $$;

-- Each run has the next so many of the events, and of the content. One with no id gets the next.
CREATE PROCEDURE signoff.start(
    ids text[], lengths integer[], sizes integer[], _epoch integer, _batch uuid,
    ats text[], bodies text[], onces bytea[], names text[], contents bytea[],
    INOUT existing text DEFAULT NULL, INOUT begun text DEFAULT NULL
) LANGUAGE plpgsql AS $$
DECLARE
    head signoff.runs;
    n bigint;
    e integer := 0;
    c integer := 0;
BEGIN
    PERFORM pg_advisory_xact_lock(1936158310, -1);
    SELECT run INTO begun FROM signoff.events WHERE batch = _batch;
    IF begun IS NULL THEN
        SELECT id INTO existing FROM signoff.runs WHERE id = ANY (ids) AND seq > 0;
    END IF;
    IF begun IS NULL AND existing IS NULL THEN
        PERFORM pg_advisory_xact_lock_shared(1936158310, -2);
        INSERT INTO signoff.blobs SELECT * FROM unnest(names, contents) ORDER BY 1
        ON CONFLICT DO NOTHING;
        FOR i IN 1..cardinality(ids) LOOP
            begun := ids[i];
            IF begun IS NULL THEN
                n := count(*) + 1 FROM signoff.runs;
                WHILE EXISTS (SELECT FROM signoff.runs WHERE id = 'r' || n) LOOP
                    n := n + 1;
                END LOOP;
                begun := 'r' || n;
            END IF;
            DELETE FROM signoff.runs WHERE id = begun;
            INSERT INTO signoff.runs VALUES (begun, _epoch, 0, '') RETURNING * INTO head;
            INSERT INTO signoff.uses SELECT begun, unnest(names[c + 1:c + sizes[i]]);
            PERFORM signoff.extend(
                head, _batch, ats[e + 1:e + lengths[i]], bodies[e + 1:e + lengths[i]],
                onces[e + 1:e + lengths[i]], '{}', '{}'
            );
            e := e + lengths[i];
            c := c + sizes[i];
        END LOOP;
    END IF;
    COMMIT;
END $$;

CREATE PROCEDURE signoff.claim(
    _run text, _epoch integer, by_force boolean, INOUT refusal text DEFAULT NULL
) LANGUAGE plpgsql AS $$
DECLARE
    holder integer;
BEGIN
    SELECT epoch INTO holder FROM signoff.runs WHERE id = _run AND seq > 0 FOR UPDATE;
    IF holder IS NULL THEN refusal := 'missing';
    ELSIF holder <> _epoch AND NOT by_force AND signoff.is_held(holder) THEN refusal := 'driven';
    ELSE UPDATE signoff.runs SET epoch = _epoch WHERE id = _run;
    END IF;
    COMMIT;
END $$;

CREATE PROCEDURE signoff.keep(
    _run text, _name text, _data bytea, INOUT kept boolean DEFAULT NULL
) LANGUAGE plpgsql AS $$
BEGIN
    -- The lock on content keeps a deletion out, where one on the run would stall its appends.
    PERFORM pg_advisory_xact_lock_shared(1936158310, -2);
    INSERT INTO signoff.projections
    SELECT id, _name, _data FROM signoff.runs WHERE id = _run AND seq > 0
    ON CONFLICT (run, name) DO UPDATE SET data = excluded.data;
    kept := FOUND;
    COMMIT;
END $$;

CREATE PROCEDURE signoff.erase(ids text[], INOUT driven text DEFAULT NULL) LANGUAGE plpgsql AS $$
DECLARE
    used text[];
BEGIN
    PERFORM pg_advisory_xact_lock(1936158310, -1);
    PERFORM FROM signoff.runs WHERE id = ANY (ids) FOR UPDATE;
    SELECT id INTO driven FROM signoff.runs WHERE id = ANY (ids) AND signoff.is_held(epoch);
    IF driven IS NULL THEN
        DELETE FROM signoff.events WHERE run = ANY (ids);
        DELETE FROM signoff.runs WHERE id = ANY (ids) AND id !~ '^r\d+$';
        UPDATE signoff.runs SET seq = 0, hash = '' WHERE id = ANY (ids);
        WITH gone AS (DELETE FROM signoff.uses WHERE run = ANY (ids) RETURNING hash)
        SELECT array_agg(hash) INTO used FROM gone;
        PERFORM pg_advisory_xact_lock(1936158310, -2);
        DELETE FROM signoff.projections WHERE run = ANY (ids);
        DELETE FROM signoff.blobs WHERE hash IN (SELECT unnest(used))
        AND NOT EXISTS (SELECT FROM signoff.uses WHERE uses.hash = blobs.hash);
    END IF;
    COMMIT;
END $$;
