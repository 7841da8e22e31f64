create table users (
    id integer primary key,
    email text not null unique,
    name text not null,
    -- An Argon2 hash. Without one, nobody can sign in as this person.
    password_hash text not null default ''
);

create table teams (
    id integer primary key,
    slug text not null unique,
    name text not null,
    timezone text not null default 'UTC'
);

create table memberships (
    team_id integer not null references teams on delete cascade,
    user_id integer not null references users on delete cascade,
    role text not null check (role in ('viewer', 'member', 'owner')),
    primary key (team_id, user_id)
);

create table projects (
    id integer primary key autoincrement,
    team_id integer not null references teams on delete cascade,
    name text not null
);

create table tasks (
    -- With `autoincrement`, a deleted task's id never comes to mean another task.
    id integer primary key autoincrement,
    team_id integer not null references teams on delete cascade,
    project_id integer references projects on delete set null,
    title text not null,
    notes text,
    status text not null default 'todo' check (status in ('todo', 'doing', 'done')),
    points integer,
    due_on text,
    created_at text not null default (strftime('%Y-%m-%dT%H:%M:%fZ'))
);

create index tasks_by_team_and_time on tasks (team_id, created_at);

create table attachments (
    id integer primary key,
    task_id integer not null references tasks on delete cascade,
    name text not null,
    content blob not null
);

create index attachments_by_task on attachments (task_id);

create table sessions (
    id text primary key,
    record text not null,
    expires_at integer not null
);
