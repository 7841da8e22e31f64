-- With the id in the index, a late page of tasks costs the same as the first, even if many tasks
-- were created at the same moment. SQLite adds the id to every index by itself.
create index tasks_by_team_time_and_id on tasks (team_id, created_at, id);

drop index tasks_by_team_and_time;
