//! Fills an empty database with sample data: two teams, four accounts and a year of tasks.

use chrono::{Datelike, TimeDelta, Utc, Weekday};
use enact::{Database, Result};
use sqlx::{Transaction, query};

use super::Engine;
use crate::password;
use crate::records::Status;

/// Inserts the teams if there are none. If two `seed` commands run at once, the second waits at
/// this statement until the first commits, and then inserts nothing.
const TEAMS: &str = "
    insert into teams (id, slug, name, timezone) select * from (values
        (1, 'acme', 'Acme', 'America/New_York'), (2, 'globex', 'Globex', 'Europe/Berlin')) as seeded
    where not exists (select 1 from teams) on conflict do nothing";

const USERS: &str = "
    insert into users (id, email, name) values
        (1, 'owner@acme.test', 'Acme owner'), (2, 'member@acme.test', 'Acme member'),
        (3, 'viewer@acme.test', 'Acme viewer'), (4, 'owner@globex.test', 'Globex owner');
    insert into memberships (team_id, user_id, role) values
        (1, 1, 'owner'), (1, 2, 'member'), (1, 3, 'viewer'), (2, 1, 'member'), (2, 4, 'owner');";

/// The sample projects. Each has a team id, a name, and topics for the titles of its tasks.
const PROJECTS: [(i64, &str, [&str; 5]); 6] = [
    (1, "Website", ["pricing page", "sign-up form", "site search", "cookie banner", "blog layout"]),
    (
        1,
        "Mobile app",
        ["push notifications", "offline mode", "onboarding tour", "dark theme", "photo upload"],
    ),
    (
        1,
        "Billing",
        ["invoice PDF", "tax rules", "refund flow", "renewal reminders", "card retries"],
    ),
    (
        2,
        "Warehouse",
        ["barcode scanner", "stock count", "packing slips", "returns desk", "shelf labels"],
    ),
    (
        2,
        "Fleet",
        ["route planner", "driver app", "fuel report", "service schedule", "delivery alerts"],
    ),
    (2, "Support", ["help centre", "reply templates", "ticket tags", "status page", "phone menu"]),
];

const VERBS: [&str; 7] = ["Fix", "Redesign", "Test", "Document", "Speed up", "Translate", "Review"];
const POINTS: [Option<i64>; 6] = [Some(1), Some(2), Some(3), Some(5), Some(8), None];

/// Runs the migrations, and inserts the sample data if there are no teams yet. It is safe to call
/// more than once.
pub async fn seed(database: &Database<Engine>) -> Result<()> {
    super::migrate(database).await?;
    let mut transaction = database.pool().begin().await?;
    if query(TEAMS).execute(&mut *transaction).await?.rows_affected() == 0 {
        return Ok(());
    }
    sqlx::raw_sql(USERS).execute(&mut *transaction).await?;
    let hash = password::hash("password".to_owned()).await?;
    query("update users set password_hash = $1").bind(hash).execute(&mut *transaction).await?;
    for (id, (team, name, _)) in (1_i64..).zip(PROJECTS) {
        let project = query("insert into projects (id, team_id, name) values ($1, $2, $3)");
        project.bind(id).bind(team).bind(name).execute(&mut *transaction).await?;
    }
    tasks(&mut transaction).await?;
    Ok(transaction.commit().await?)
}

async fn tasks(transaction: &mut Transaction<'_, Engine>) -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    let today = Utc::now().date_naive();
    for days_ago in (1..=365).rev() {
        let day = today - TimeDelta::days(days_ago);
        let busy = if matches!(day.weekday(), Weekday::Sat | Weekday::Sun) { 0.05 } else { 0.4 };
        for (project, (team, _, topics)) in (1_i64..).zip(PROJECTS) {
            if random.f64() > busy {
                continue;
            }
            // Older tasks are more likely to be done.
            let status = match days_ago - random.i64(0..30) {
                ..-12 => Status::Todo,
                -12..0 => Status::Doing,
                _ if random.f64() < 0.04 => Status::Todo,
                _ => Status::Done,
            };
            let title = format!(
                "{} the {}",
                VERBS[random.usize(..VERBS.len())],
                topics[random.usize(..topics.len())]
            );
            let created_at = day.and_time(Default::default()).and_utc()
                + TimeDelta::minutes(random.i64(7 * 60..22 * 60));
            query(
                "insert into tasks (team_id, project_id, title, status, points, due_on, created_at)
                 values ($1, $2, $3, $4, $5, $6, $7)",
            )
            .bind(team)
            .bind((random.f64() < 0.9).then_some(project))
            .bind(title)
            .bind(status)
            .bind(POINTS[random.usize(..POINTS.len())])
            .bind(random.bool().then(|| day + TimeDelta::days(random.i64(3..30))))
            .bind(created_at)
            .execute(&mut **transaction)
            .await?;
        }
    }
    Ok(())
}
