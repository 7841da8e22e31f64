// The app and its first action. Each file in `tests/fail` includes this file.

pub struct Notes;

#[derive(Clone)]
pub struct User {
    pub id: i64,
    pub verified: bool,
}

impl enact::App for Notes {
    type Db = sqlx::Sqlite;
    type User = User;
    type UserKey = i64;
    type Tenant = enact::NoTenant;

    fn user_key(user: &User) -> i64 {
        user.id
    }

    async fn find_user(&self, _: &enact::Db<sqlx::Sqlite>, id: i64) -> enact::Result<Option<User>> {
        Ok(Some(User { id, verified: true }))
    }
}

/// Count the notes.
#[derive(serde::Deserialize, serde::Serialize, schemars::JsonSchema)]
pub struct CountNotes {}

impl enact::Action<Notes> for CountNotes {
    type Effect = enact::Read;
    type Output = i64;

    fn declare(action: enact::Declare<Notes, Self>) -> enact::Declare<Notes, Self> {
        action.expose_all()
    }

    async fn authorize(_: &enact::Cx<Notes>) -> enact::Result<()> {
        Ok(())
    }

    async fn handle(self, cx: &enact::Cx<Notes>) -> enact::Result<i64> {
        Ok(sqlx::query_scalar("select count(*) from notes").fetch_one(cx.db()).await?)
    }
}
