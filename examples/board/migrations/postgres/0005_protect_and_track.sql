-- This is the output of `board table-sql`.

-- Confines each call to its own tenant's teams.
CREATE OR REPLACE FUNCTION enact_tenant() RETURNS text LANGUAGE sql PARALLEL RESTRICTED AS $$
    SELECT CASE WHEN starts_with(current_query(), '/* enact: all tenants */') THEN NULL
        ELSE substr(nullif(current_setting('enact.tenant', true), ''), 2) END
$$;
ALTER TABLE "teams" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS enact_tenant ON "teams";
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_policy WHERE polrelid = to_regclass('"teams"') AND polpermissive) THEN
        CREATE POLICY enact_tenant ON "teams" AS RESTRICTIVE USING (false);
    ELSE
        CREATE POLICY enact_tenant ON "teams" USING (false);
    END IF;
END $$;
ALTER POLICY enact_tenant ON "teams"
    USING (CASE WHEN nullif((SELECT enact_tenant()::bigint), "id") IS NULL THEN true END IS NOT NULL)
    WITH CHECK (CASE WHEN nullif((SELECT enact_tenant()::bigint), "id") IS NULL THEN true END IS NOT NULL);
COMMENT ON POLICY enact_tenant ON "teams" IS 'enact 7cc05e5dc6fe4e88';
CREATE OR REPLACE FUNCTION enact_refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the call tried to write outside its tenant, to `%`', TG_TABLE_NAME;
END $$;
DROP TRIGGER IF EXISTS enact_protect ON "teams";
CREATE TRIGGER enact_protect BEFORE TRUNCATE ON "teams"
    WHEN (current_setting('enact.tenant', true) <> '')
    EXECUTE FUNCTION enact_refuse_truncate();
COMMENT ON TRIGGER enact_protect ON "teams" IS 'enact 9d04653b4cd911f3';

-- Confines each call to its own tenant's memberships.
CREATE OR REPLACE FUNCTION enact_tenant() RETURNS text LANGUAGE sql PARALLEL RESTRICTED AS $$
    SELECT CASE WHEN starts_with(current_query(), '/* enact: all tenants */') THEN NULL
        ELSE substr(nullif(current_setting('enact.tenant', true), ''), 2) END
$$;
ALTER TABLE "memberships" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS enact_tenant ON "memberships";
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_policy WHERE polrelid = to_regclass('"memberships"') AND polpermissive) THEN
        CREATE POLICY enact_tenant ON "memberships" AS RESTRICTIVE USING (false);
    ELSE
        CREATE POLICY enact_tenant ON "memberships" USING (false);
    END IF;
END $$;
ALTER POLICY enact_tenant ON "memberships"
    USING (CASE WHEN nullif((SELECT enact_tenant()::bigint), "team_id") IS NULL THEN true END IS NOT NULL)
    WITH CHECK (CASE WHEN nullif((SELECT enact_tenant()::bigint), "team_id") IS NULL THEN true END IS NOT NULL);
COMMENT ON POLICY enact_tenant ON "memberships" IS 'enact 8a446b0d2fc37048';
CREATE OR REPLACE FUNCTION enact_refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the call tried to write outside its tenant, to `%`', TG_TABLE_NAME;
END $$;
DROP TRIGGER IF EXISTS enact_protect ON "memberships";
CREATE TRIGGER enact_protect BEFORE TRUNCATE ON "memberships"
    WHEN (current_setting('enact.tenant', true) <> '')
    EXECUTE FUNCTION enact_refuse_truncate();
COMMENT ON TRIGGER enact_protect ON "memberships" IS 'enact fa9ac8d23df976a2';

-- Confines each call to its own tenant's projects.
CREATE OR REPLACE FUNCTION enact_tenant() RETURNS text LANGUAGE sql PARALLEL RESTRICTED AS $$
    SELECT CASE WHEN starts_with(current_query(), '/* enact: all tenants */') THEN NULL
        ELSE substr(nullif(current_setting('enact.tenant', true), ''), 2) END
$$;
ALTER TABLE "projects" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS enact_tenant ON "projects";
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_policy WHERE polrelid = to_regclass('"projects"') AND polpermissive) THEN
        CREATE POLICY enact_tenant ON "projects" AS RESTRICTIVE USING (false);
    ELSE
        CREATE POLICY enact_tenant ON "projects" USING (false);
    END IF;
END $$;
ALTER POLICY enact_tenant ON "projects"
    USING (CASE WHEN nullif((SELECT enact_tenant()::bigint), "team_id") IS NULL THEN true END IS NOT NULL)
    WITH CHECK (CASE WHEN nullif((SELECT enact_tenant()::bigint), "team_id") IS NULL THEN true END IS NOT NULL);
COMMENT ON POLICY enact_tenant ON "projects" IS 'enact 4564bbce78bcc571';
CREATE OR REPLACE FUNCTION enact_refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the call tried to write outside its tenant, to `%`', TG_TABLE_NAME;
END $$;
DROP TRIGGER IF EXISTS enact_protect ON "projects";
CREATE TRIGGER enact_protect BEFORE TRUNCATE ON "projects"
    WHEN (current_setting('enact.tenant', true) <> '')
    EXECUTE FUNCTION enact_refuse_truncate();
COMMENT ON TRIGGER enact_protect ON "projects" IS 'enact 886cf7f3c66424be';

-- Confines each call to its own tenant's tasks.
CREATE OR REPLACE FUNCTION enact_tenant() RETURNS text LANGUAGE sql PARALLEL RESTRICTED AS $$
    SELECT CASE WHEN starts_with(current_query(), '/* enact: all tenants */') THEN NULL
        ELSE substr(nullif(current_setting('enact.tenant', true), ''), 2) END
$$;
ALTER TABLE "tasks" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS enact_tenant ON "tasks";
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_policy WHERE polrelid = to_regclass('"tasks"') AND polpermissive) THEN
        CREATE POLICY enact_tenant ON "tasks" AS RESTRICTIVE USING (false);
    ELSE
        CREATE POLICY enact_tenant ON "tasks" USING (false);
    END IF;
END $$;
ALTER POLICY enact_tenant ON "tasks"
    USING (CASE WHEN nullif((SELECT enact_tenant()::bigint), "team_id") IS NULL THEN true END IS NOT NULL)
    WITH CHECK (CASE WHEN nullif((SELECT enact_tenant()::bigint), "team_id") IS NULL THEN true END IS NOT NULL);
COMMENT ON POLICY enact_tenant ON "tasks" IS 'enact 7647a7a1e745cabc';
CREATE OR REPLACE FUNCTION enact_refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the call tried to write outside its tenant, to `%`', TG_TABLE_NAME;
END $$;
DROP TRIGGER IF EXISTS enact_protect ON "tasks";
CREATE TRIGGER enact_protect BEFORE TRUNCATE ON "tasks"
    WHEN (current_setting('enact.tenant', true) <> '')
    EXECUTE FUNCTION enact_refuse_truncate();
COMMENT ON TRIGGER enact_protect ON "tasks" IS 'enact 78b13fe1861eb2fe';

-- Confines each call to its own tenant's attachments.
CREATE OR REPLACE FUNCTION enact_tenant() RETURNS text LANGUAGE sql PARALLEL RESTRICTED AS $$
    SELECT CASE WHEN starts_with(current_query(), '/* enact: all tenants */') THEN NULL
        ELSE substr(nullif(current_setting('enact.tenant', true), ''), 2) END
$$;
ALTER TABLE "attachments" ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
DROP POLICY IF EXISTS enact_tenant ON "attachments";
DO $$ BEGIN
    IF EXISTS (SELECT FROM pg_policy WHERE polrelid = to_regclass('"attachments"') AND polpermissive) THEN
        CREATE POLICY enact_tenant ON "attachments" AS RESTRICTIVE USING (false);
    ELSE
        CREATE POLICY enact_tenant ON "attachments" USING (false);
    END IF;
END $$;
ALTER POLICY enact_tenant ON "attachments"
    USING (CASE WHEN (SELECT enact_tenant()::bigint) IS NULL OR (EXISTS(SELECT "id" FROM "tasks" WHERE "tasks"."id" = "attachments"."task_id" AND "tasks"."team_id" = (SELECT enact_tenant()::bigint))) THEN true END IS NOT NULL)
    WITH CHECK (CASE WHEN (SELECT enact_tenant()::bigint) IS NULL OR (EXISTS(SELECT "id" FROM "tasks" WHERE "tasks"."id" = "attachments"."task_id" AND "tasks"."team_id" = (SELECT enact_tenant()::bigint))) THEN true END IS NOT NULL);
COMMENT ON POLICY enact_tenant ON "attachments" IS 'enact 323e887ef0b2cb86';
CREATE OR REPLACE FUNCTION enact_refuse_truncate() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION 'the call tried to write outside its tenant, to `%`', TG_TABLE_NAME;
END $$;
DROP TRIGGER IF EXISTS enact_protect ON "attachments";
CREATE TRIGGER enact_protect BEFORE TRUNCATE ON "attachments"
    WHEN (current_setting('enact.tenant', true) <> '')
    EXECUTE FUNCTION enact_refuse_truncate();
COMMENT ON TRIGGER enact_protect ON "attachments" IS 'enact 72daea4cc80b4c5b';

-- Records the changes that calls make to tasks.
CREATE OR REPLACE FUNCTION "enact_track_tasks_row"() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    old_row jsonb := to_jsonb(OLD);
    new_row jsonb := to_jsonb(NEW);
    secret_columns text[];
    is_exact boolean;
BEGIN
    IF lower((coalesce(new_row, old_row))::text COLLATE "C") LIKE ANY (ARRAY['%password%', '%secret%', '%token%', E'%api\\_key%', '%apikey%', E'%private\\_key%']::text[]) THEN
        secret_columns := ARRAY(
            SELECT name FROM jsonb_object_keys(coalesce(new_row, old_row)) AS name
            WHERE lower(name COLLATE "C") LIKE ANY (ARRAY['%password%', '%secret%', '%token%', E'%api\\_key%', '%apikey%', E'%private\\_key%']::text[]));
        old_row := old_row - secret_columns;
        new_row := new_row - secret_columns;
    END IF;

    IF old_row IS NOT NULL THEN
        BEGIN
            is_exact := OLD *= jsonb_populate_record(NEW, old_row)
                AND (new_row IS NULL OR (OLD *<> NEW AND NEW *= jsonb_populate_record(OLD, new_row)));
        EXCEPTION WHEN OTHERS THEN
            is_exact := false;
        END;

        IF is_exact IS NOT TRUE THEN
            IF TG_OP = 'UPDATE' AND OLD *= NEW THEN
                RETURN NULL;
            END IF;

            BEGIN
                is_exact := OLD::text = jsonb_populate_record(NEW, (
                    SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(old_row)
                    WHERE value::text IS DISTINCT FROM (new_row -> key)::text))::text;
            EXCEPTION WHEN OTHERS THEN
                is_exact := false;
            END;
        END IF;
    END IF;

    INSERT INTO enact_changes (change_set, table_name, row_key, before_row, after_row, is_lossy)
    VALUES (current_setting('enact.change_set'), 'tasks', coalesce(coalesce(new_row, old_row) ->> 'id', ''),
        old_row::text, new_row::text, CASE WHEN is_exact OR old_row IS NULL THEN 0 ELSE 1 END);
    RETURN NULL;
END $$;
DROP TRIGGER IF EXISTS _enact_track ON "tasks";
CREATE TRIGGER _enact_track AFTER INSERT OR UPDATE OR DELETE ON "tasks" FOR EACH ROW
    WHEN (current_setting('enact.change_set', true) <> '')
    EXECUTE FUNCTION "enact_track_tasks_row"();
COMMENT ON TRIGGER _enact_track ON "tasks" IS 'enact 2c90b12ba7228c2b';

-- Records the changes that calls make to attachments.
CREATE OR REPLACE FUNCTION "enact_track_attachments_row"() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
    old_row jsonb := to_jsonb(OLD);
    new_row jsonb := to_jsonb(NEW);
    secret_columns text[];
    is_exact boolean;
BEGIN
    IF lower((coalesce(new_row, old_row))::text COLLATE "C") LIKE ANY (ARRAY['%password%', '%secret%', '%token%', E'%api\\_key%', '%apikey%', E'%private\\_key%']::text[]) THEN
        secret_columns := ARRAY(
            SELECT name FROM jsonb_object_keys(coalesce(new_row, old_row)) AS name
            WHERE lower(name COLLATE "C") LIKE ANY (ARRAY['%password%', '%secret%', '%token%', E'%api\\_key%', '%apikey%', E'%private\\_key%']::text[]));
        old_row := old_row - secret_columns;
        new_row := new_row - secret_columns;
    END IF;

    IF old_row IS NOT NULL THEN
        BEGIN
            is_exact := OLD *= jsonb_populate_record(NEW, old_row)
                AND (new_row IS NULL OR (OLD *<> NEW AND NEW *= jsonb_populate_record(OLD, new_row)));
        EXCEPTION WHEN OTHERS THEN
            is_exact := false;
        END;

        IF is_exact IS NOT TRUE THEN
            IF TG_OP = 'UPDATE' AND OLD *= NEW THEN
                RETURN NULL;
            END IF;

            BEGIN
                is_exact := OLD::text = jsonb_populate_record(NEW, (
                    SELECT coalesce(jsonb_object_agg(key, value), '{}') FROM jsonb_each(old_row)
                    WHERE value::text IS DISTINCT FROM (new_row -> key)::text))::text;
            EXCEPTION WHEN OTHERS THEN
                is_exact := false;
            END;
        END IF;
    END IF;

    INSERT INTO enact_changes (change_set, table_name, row_key, before_row, after_row, is_lossy)
    VALUES (current_setting('enact.change_set'), 'attachments', coalesce(coalesce(new_row, old_row) ->> 'id', ''),
        old_row::text, new_row::text, CASE WHEN is_exact OR old_row IS NULL THEN 0 ELSE 1 END);
    RETURN NULL;
END $$;
DROP TRIGGER IF EXISTS _enact_track ON "attachments";
CREATE TRIGGER _enact_track AFTER INSERT OR UPDATE OR DELETE ON "attachments" FOR EACH ROW
    WHEN (current_setting('enact.change_set', true) <> '')
    EXECUTE FUNCTION "enact_track_attachments_row"();
COMMENT ON TRIGGER _enact_track ON "attachments" IS 'enact ad5df8c3f7b54fa3';
