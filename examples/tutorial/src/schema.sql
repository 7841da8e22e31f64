create table if not exists users (id text primary key);
create table if not exists companies (id text primary key);

create table if not exists memberships (
    company_id text not null references companies,
    user_id text not null references users,
    role text not null,
    primary key (company_id, user_id)
);

create table if not exists invoices (
    id integer primary key autoincrement,
    company_id text not null references companies,
    customer text not null,
    cents integer not null,
    paid boolean not null default false
);

insert or ignore into users values ('acme-owner'), ('acme-viewer'), ('globex-owner');
insert or ignore into companies values ('acme'), ('globex');
insert or ignore into memberships values
    ('acme', 'acme-owner', 'owner'),
    ('acme', 'acme-viewer', 'viewer'),
    ('globex', 'globex-owner', 'owner');
