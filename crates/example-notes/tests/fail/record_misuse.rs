use enact::prelude::*;

#[derive(Record)]
#[record(per_tenant = "team_id")]
struct NoTable;

#[derive(Record)]
#[record(table = "tasks", open_to_members)]
struct NoOwner;

#[derive(Record)]
#[record(table = "tasks", per_tenant = "team_id", owned_by = "author_id", open_to_members)]
struct TwoAccessRules;

#[derive(Record)]
#[record(table = "tasks", shared)]
struct SettingOnAField {
    #[record(owned_by)]
    author_id: i64,
}

const CODE: &str = "code";

#[derive(Record)]
#[record(table = "tasks", shared, keyed_by = CODE)]
struct KeyOfUnknownType;

fn main() {}
