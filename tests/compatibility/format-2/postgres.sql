SET check_function_bodies = false;

CREATE SCHEMA signoff;

CREATE PROCEDURE signoff.append(IN _run text, IN _epoch integer, IN unless bytea[], IN _batch uuid, IN ats text[], IN bodies text[], IN onces bytea[], IN names text[], IN contents bytea[], INOUT refusal text DEFAULT NULL::text, INOUT last integer DEFAULT NULL::integer)
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION signoff.bears(_run text, onces bytea[]) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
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

CREATE PROCEDURE signoff.claim(IN _run text, IN _epoch integer, IN by_force boolean, INOUT refusal text DEFAULT NULL::text)
    LANGUAGE plpgsql
    AS $$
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

CREATE PROCEDURE signoff.erase(IN ids text[], INOUT driven text DEFAULT NULL::text)
    LANGUAGE plpgsql
    AS $_$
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
END $_$;

CREATE TABLE signoff.runs (
    id text NOT NULL COLLATE pg_catalog."C",
    epoch integer NOT NULL,
    seq integer NOT NULL,
    hash text NOT NULL,
    place bigint NOT NULL
)
WITH (fillfactor='50');

CREATE FUNCTION signoff.extend(head signoff.runs, _batch uuid, ats text[], bodies text[], onces bytea[], names text[], contents bytea[]) RETURNS integer
    LANGUAGE plpgsql
    AS $$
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

CREATE FUNCTION signoff.is_held(epoch integer) RETURNS boolean
    LANGUAGE sql
    AS $$
    SELECT EXISTS (
        SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND (classid, objid, objsubid) = (1936158310, epoch::oid, 2)
        AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
    )
$$;

CREATE PROCEDURE signoff.keep(IN _run text, IN _name text, IN _data bytea, INOUT kept boolean DEFAULT NULL::boolean)
    LANGUAGE plpgsql
    AS $$
BEGIN
    -- The lock on content keeps a deletion out, where one on the run would stall its appends.
    PERFORM pg_advisory_xact_lock_shared(1936158310, -2);
    INSERT INTO signoff.projections
    SELECT id, _name, _data FROM signoff.runs WHERE id = _run AND seq > 0
    ON CONFLICT (run, name) DO UPDATE SET data = excluded.data;
    kept := FOUND;
    COMMIT;
END $$;

CREATE FUNCTION signoff.once_key(run text, once bytea) RETURNS bytea
    LANGUAGE sql IMMUTABLE
    AS $$
    SELECT sha256((run || ' ')::bytea || once)
$$;

CREATE PROCEDURE signoff.start(IN ids text[], IN lengths integer[], IN sizes integer[], IN _epoch integer, IN _batch uuid, IN ats text[], IN bodies text[], IN onces bytea[], IN names text[], IN contents bytea[], INOUT existing text DEFAULT NULL::text, INOUT begun text DEFAULT NULL::text)
    LANGUAGE plpgsql
    AS $$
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

CREATE TABLE signoff.blobs (
    hash text NOT NULL COLLATE pg_catalog."C",
    data bytea NOT NULL
);

CREATE SEQUENCE signoff.epochs
    AS integer
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1;

CREATE TABLE signoff.events (
    run text NOT NULL COLLATE pg_catalog."C",
    seq integer NOT NULL,
    at double precision NOT NULL,
    body text NOT NULL,
    hash text NOT NULL,
    once bytea,
    batch uuid
);

CREATE TABLE signoff.ledger (
    format integer NOT NULL,
    identity uuid NOT NULL
);

CREATE TABLE signoff.projections (
    run text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL,
    data bytea NOT NULL
);

ALTER TABLE signoff.runs ALTER COLUMN place ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME signoff.runs_place_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);

CREATE TABLE signoff.uses (
    run text NOT NULL COLLATE pg_catalog."C",
    hash text NOT NULL COLLATE pg_catalog."C"
);

ALTER TABLE ONLY signoff.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (hash);

ALTER TABLE ONLY signoff.events
    ADD CONSTRAINT events_pkey PRIMARY KEY (run, seq);

ALTER TABLE ONLY signoff.projections
    ADD CONSTRAINT projections_pkey PRIMARY KEY (run, name);

ALTER TABLE ONLY signoff.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);

ALTER TABLE ONLY signoff.uses
    ADD CONSTRAINT uses_pkey PRIMARY KEY (hash, run);

CREATE INDEX events_batch ON signoff.events USING btree (batch) WHERE (batch IS NOT NULL);

CREATE INDEX events_first ON signoff.events USING btree (hash) WHERE (seq = 1);

CREATE UNIQUE INDEX events_once ON signoff.events USING btree (signoff.once_key(run, once)) WHERE (once IS NOT NULL);

CREATE INDEX uses_run ON signoff.uses USING btree (run);
