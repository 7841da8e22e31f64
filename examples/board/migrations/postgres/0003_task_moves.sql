-- When the task's status last changed. This is null if it has never changed.
alter table tasks add column moved_at timestamptz;

-- When the task came into its column. The page shows the latest arrivals first.
alter table tasks add column arrived_at timestamptz
    generated always as (coalesce(moved_at, created_at)) stored;
