CREATE TABLE enact_tokens (
    id varchar(36) NOT NULL PRIMARY KEY,
    hash varchar(64) NOT NULL UNIQUE,
    name text,
    user_key text NOT NULL,
    abilities text NOT NULL,
    tenant_key text,
    created_at integer NOT NULL,
    expires_at integer,
    last_used_at integer
);
CREATE INDEX enact_tokens_by_user ON enact_tokens (user_key);

CREATE TABLE enact_journal (
    id integer NOT NULL PRIMARY KEY AUTOINCREMENT,
    at integer NOT NULL,
    status varchar(64) NOT NULL,
    action varchar(64) NOT NULL,
    effect varchar(64) NOT NULL,
    surface varchar(64) NOT NULL,
    model_driven integer NOT NULL,
    user_key text,
    tenant_key text,
    credential_id text,
    request_id varchar(64) NOT NULL,
    operation_id varchar(64),
    records text NOT NULL,
    touches text NOT NULL,
    key_hash varchar(64) UNIQUE,
    sealed text,
    held_until integer,
    confirmed integer NOT NULL DEFAULT 0
);
CREATE INDEX enact_journal_by_tenant ON enact_journal (tenant_key, id);

CREATE TABLE enact_conversations (
    id varchar(64) NOT NULL PRIMARY KEY,
    user_key text,
    tenant_key text,
    used_at integer NOT NULL,
    turn varchar(64) NOT NULL,
    held_until integer NOT NULL,
    stopping integer NOT NULL
);

CREATE TABLE enact_exchanges (
    id integer NOT NULL PRIMARY KEY AUTOINCREMENT,
    conversation varchar(64) NOT NULL,
    name varchar(64) NOT NULL UNIQUE,
    body text NOT NULL
);
CREATE INDEX enact_exchanges_in_order ON enact_exchanges (conversation, id);

CREATE TABLE enact_views (
    id integer NOT NULL PRIMARY KEY AUTOINCREMENT,
    conversation varchar(64) NOT NULL,
    name varchar(64) NOT NULL UNIQUE,
    body text NOT NULL
);
CREATE INDEX enact_views_in_order ON enact_views (conversation, id);

CREATE TABLE enact_jobs (
    id varchar(64) NOT NULL PRIMARY KEY,
    queue varchar(64) NOT NULL,
    name varchar(64) NOT NULL,
    lease varchar(64) NOT NULL,
    sealed text NOT NULL,
    user_key text,
    tenant_key text,
    cause text,
    queued_at integer NOT NULL,
    due_at integer NOT NULL,
    tried_at integer NOT NULL,
    claims integer NOT NULL,
    failures integer NOT NULL,
    revivals integer NOT NULL,
    dead integer NOT NULL
);
CREATE INDEX enact_jobs_by_time ON enact_jobs (dead, due_at);

CREATE TABLE enact_clients (
    id varchar(36) NOT NULL PRIMARY KEY,
    metadata text NOT NULL,
    expires_at integer NOT NULL
);
CREATE INDEX enact_clients_by_time ON enact_clients (expires_at);

CREATE TABLE enact_connections (
    id varchar(64) NOT NULL PRIMARY KEY,
    slot varchar(64) NOT NULL UNIQUE,
    user_key text NOT NULL,
    client_id text NOT NULL,
    resource text NOT NULL,
    redirect text NOT NULL,
    scopes varchar(64) NOT NULL,
    client_name text,
    tenant_key text,
    created_at integer NOT NULL,
    last_used_at integer NOT NULL,
    ends_at integer NOT NULL
);
CREATE INDEX enact_connections_by_user_key ON enact_connections (user_key);

CREATE TABLE enact_secrets (
    hash varchar(64) NOT NULL PRIMARY KEY,
    connection_id varchar(64) NOT NULL,
    kind varchar(64) NOT NULL,
    abilities varchar(64) NOT NULL,
    challenge varchar(64),
    expires_at integer NOT NULL,
    used_at integer
);
CREATE INDEX enact_secrets_by_connection_id ON enact_secrets (connection_id);
CREATE INDEX enact_secrets_by_expires_at ON enact_secrets (expires_at);
