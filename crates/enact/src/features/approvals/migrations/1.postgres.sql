CREATE TABLE enact_approvals (
    id varchar(36) NOT NULL PRIMARY KEY,
    action varchar(64) NOT NULL,
    state varchar(16) NOT NULL,
    awaits varchar(16) NOT NULL,
    slot varchar(64) UNIQUE,
    user_key text,
    tenant_key text,
    approver_key text,
    sealed_call text NOT NULL,
    sealed_ending text,
    created_at bigint NOT NULL,
    changed_at bigint NOT NULL,
    expires_at bigint NOT NULL,
    waiting_jobs bigint NOT NULL
);
CREATE INDEX enact_approvals_by_tenant ON enact_approvals (tenant_key, state, expires_at);
CREATE INDEX enact_approvals_by_user ON enact_approvals (user_key, state, expires_at);
