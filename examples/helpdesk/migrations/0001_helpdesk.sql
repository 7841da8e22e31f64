-- These four are read before the organisation is known, so they have no policy.
create table organisations (
    id uuid primary key default gen_random_uuid(),
    slug text not null unique,
    name text not null
);
create table users (
    id uuid primary key default gen_random_uuid(),
    organisation_id uuid not null references organisations,
    email text not null unique
);
create table sign_in_links (
    id uuid primary key default gen_random_uuid(),
    user_id uuid not null references users,
    expires_at timestamptz not null default now() + interval '15 minutes'
);
create table sessions (
    id uuid primary key default gen_random_uuid(),
    user_id uuid not null references users,
    expires_at timestamptz not null default now() + interval '14 days'
);

create function current_organisation() returns uuid language sql stable
    return nullif(current_setting('app.organisation', true), '')::uuid;

create table tickets (
    id uuid primary key default gen_random_uuid(),
    organisation_id uuid not null default current_organisation() references organisations,
    subject text not null check (length(subject) <= 120),
    requester text not null,
    closed boolean not null default false,
    opened_at timestamptz not null default now()
);
create index on tickets (organisation_id, opened_at);

create table messages (
    id uuid primary key default gen_random_uuid(),
    organisation_id uuid not null default current_organisation() references organisations,
    ticket_id uuid not null references tickets,
    author_id uuid references users, -- null for the requester
    body text not null,
    sent_at timestamptz not null default now()
);
create index on messages (ticket_id, sent_at);

create table articles (
    id uuid primary key default gen_random_uuid(),
    organisation_id uuid not null default current_organisation() references organisations,
    title text not null,
    body text not null
);

-- `force` holds the tables' owner to the policies too. Nothing holds a superuser.
alter table tickets enable row level security, force row level security;
alter table messages enable row level security, force row level security;
alter table articles enable row level security, force row level security;
create policy own on tickets using (organisation_id = current_organisation());
create policy own on messages using (organisation_id = current_organisation());
create policy own on articles using (organisation_id = current_organisation());
