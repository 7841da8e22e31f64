use std::fmt;
use std::sync::Arc;

use sea_query::{Expr, ExprTrait, Query, SelectStatement, Value};

type Condition = Arc<dyn Fn(Value) -> Expr + Send + Sync>;

/// Where a [`Record`](crate::Record) type's rows are, and which of them a call may reach.
///
/// It says three things: how a row belongs to a tenant, who may use a row, and what must always
/// hold. Together they are the record's **scope**. Each condition stands in its own parentheses,
/// so an `OR` in one can never widen another.
///
/// ```
/// use enact::Source;
/// use enact::sea_query::{Expr, ExprTrait};
///
/// Source::per_tenant("projects", "team_id").open_to_members();
///
/// Source::per_tenant("drafts", "team_id")
///     .open_when(|user| Expr::col("author_id").eq(user).or(Expr::col("shared").eq(true)))
///     .only(Expr::col("deleted_at").is_null());
/// ```
#[derive(Clone)]
#[must_use]
pub struct Source {
    pub(crate) table: &'static str,
    pub(crate) key_column: &'static str,
    pub(crate) tenant_column: Option<&'static str>,
    tenant: Option<Condition>,
    users: Users,
    standing: Vec<Expr>,
    is_meant_for_all_tenants: bool,
}

#[derive(Clone)]
enum Users {
    Unsaid,
    Members,
    MembersAndGuests,
    When(Condition),
}

/// On whose behalf rows are looked for.
pub(crate) enum Viewer {
    User(Value),
    /// The app itself, to which no rule about people applies.
    System,
    Guest,
    Nobody,
}

impl Source {
    /// Rows of `table` whose `column` holds the tenant's primary key.
    pub fn per_tenant(table: &'static str, column: &'static str) -> Self {
        let source =
            Self::per_tenant_when(table, move |tenant| Expr::col((table, column)).eq(tenant));
        Self { tenant_column: Some(column), ..source }
    }

    /// Rows of `table` that meet a condition on the tenant's primary key, such as a subquery on
    /// their parent.
    pub fn per_tenant_when(
        table: &'static str,
        belongs: impl Fn(Value) -> Expr + Send + Sync + 'static,
    ) -> Self {
        Self { tenant: Some(Arc::new(belongs)), ..Self::shared(table) }
    }

    /// Rows of `table` that belong to no tenant, as all do in an app without tenants.
    pub fn shared(table: &'static str) -> Self {
        let standing = Vec::new();
        Self {
            table,
            key_column: "id",
            tenant_column: None,
            tenant: None,
            users: Users::Unsaid,
            standing,
            is_meant_for_all_tenants: false,
        }
    }

    /// Says of a [shared](Self::shared) source that every tenant is meant to reach all its rows, as
    /// with a table of countries. It changes no query.
    ///
    /// Without it, an app with tenants is warned about a dataset over the source, an id of it in an
    /// action that writes, and an `exists` or `unique` rule on it. Each of those would let one tenant
    /// count, change or probe the rows of another.
    pub fn for_all_tenants(self) -> Self {
        Self { is_meant_for_all_tenants: true, ..self }
    }

    /// The column of the primary key, in place of `id`.
    pub fn keyed_by(self, key_column: &'static str) -> Self {
        Self { key_column, ..self }
    }

    /// Everyone who may run an action may use every row in scope, but for a tenant's guests.
    pub fn open_to_members(self) -> Self {
        Self { users: Users::Members, ..self }
    }

    /// Like [`open_to_members`](Self::open_to_members), and so may the guests that a tenant
    /// [admits](crate::Tenant::admits_guests).
    pub fn open_to_guests(self) -> Self {
        Self { users: Users::MembersAndGuests, ..self }
    }

    /// A person may use the rows whose `column` holds their primary key.
    pub fn owned_by(self, column: &'static str) -> Self {
        let table = self.table;
        self.open_when(move |user| Expr::col((table, column)).eq(user))
    }

    /// A person may use the rows that meet a condition on their primary key.
    ///
    /// A call without a person finds no row, unless it is the System's.
    pub fn open_when(self, may_use: impl Fn(Value) -> Expr + Send + Sync + 'static) -> Self {
        Self { users: Users::When(Arc::new(may_use)), ..self }
    }

    /// A standing condition, such as "not deleted", without which a row does not exist for anyone.
    pub fn only(mut self, condition: Expr) -> Self {
        self.standing.push(condition);
        self
    }

    pub(crate) fn is_per_tenant(&self) -> bool {
        self.tenant.is_some()
    }

    /// Whether nothing ties a row to a tenant or a person, and the app has not said that it means that.
    pub(crate) fn is_unscoped(&self) -> bool {
        !self.is_per_tenant() && !self.is_personal() && !self.is_meant_for_all_tenants
    }

    /// The same rows, whichever tenant they belong to.
    pub(crate) fn across_tenants(self) -> Self {
        Self { tenant: None, ..self }
    }

    /// Whether something narrows the rows to a person's own.
    fn is_personal(&self) -> bool {
        matches!(self.users, Users::When(_))
    }

    pub(crate) fn has_access_rule(&self) -> bool {
        !matches!(self.users, Users::Unsaid)
    }

    pub(crate) fn column(&self, name: &'static str) -> Expr {
        Expr::col((self.table, name))
    }

    /// A `SELECT`, with no columns yet, of the rows in scope.
    pub(crate) fn select(&self, tenant: Option<Value>, viewer: Viewer) -> SelectStatement {
        let never = || Expr::cust("1 = 0");
        let tenant = self.tenant.as_ref().map(|belongs| tenant.map_or_else(never, &**belongs));
        let user = match (&self.users, viewer) {
            (Users::When(may_use), Viewer::User(user)) => Some(may_use(user)),
            (Users::When(_), Viewer::Guest | Viewer::Nobody) => Some(never()),
            (Users::Unsaid | Users::Members, Viewer::Guest) if self.is_per_tenant() => {
                Some(never())
            }
            _ => None,
        };
        let mut select = Query::select().from(self.table).take();
        for condition in tenant.into_iter().chain(user).chain(self.standing.iter().cloned()) {
            // A tuple of one is how SeaQuery is made to write parentheses.
            select.and_where(Expr::tuple([condition]));
        }
        select
    }
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("table", &self.table).finish_non_exhaustive()
    }
}
