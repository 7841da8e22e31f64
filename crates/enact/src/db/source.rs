//! Describes a record's table, and builds the conditions that limit a call to the rows that it may
//! use.

use std::fmt;
use std::sync::Arc;

use sea_query::{Expr, ExprTrait, Query, SelectStatement, Value};

/// Builds a SQL condition from the primary key of a tenant or a user.
type Condition = Arc<dyn Fn(Value) -> Expr + Send + Sync>;

/// The table of a [`Record`](crate::Record) type, and the conditions that decide which of its rows
/// a call may use.
///
/// A source says how a row belongs to a tenant, which users may use a row, and which conditions
/// every row must meet. Together these are the record's **scope**. Enact puts each condition in its
/// own parentheses, so an `OR` in one condition can never widen another.
///
/// A source has one access rule, so the last call to [`open_to_members`](Self::open_to_members),
/// [`open_to_guests`](Self::open_to_guests), [`owned_by`](Self::owned_by) or
/// [`open_when`](Self::open_when) replaces any earlier one.
///
/// ```
/// use enact::Source;
/// use enact::sea_query::{Expr, ExprTrait};
///
/// // Every member of a team may use all of that team's projects.
/// let projects = Source::per_tenant("projects", "team_id").open_to_members();
///
/// // A member may use their own drafts and the shared ones, unless the draft has been deleted.
/// let drafts = Source::per_tenant("drafts", "team_id")
///     .open_when(|user| Expr::col("author_id").eq(user).or(Expr::col("shared").eq(true)))
///     .only(Expr::col("deleted_at").is_null());
/// ```
#[doc(alias = "Scope", alias = "RowFilter")]
#[derive(Clone)]
#[must_use]
pub struct Source {
    pub(crate) table: &'static str,
    pub(crate) key_column: &'static str,
    /// The column that holds the tenant's key, if the source was created with `per_tenant`.
    pub(crate) tenant_column: Option<&'static str>,
    /// The condition that ties a row to a tenant. This is `None` for a shared source.
    tenant: Option<Condition>,
    access_rule: AccessRule,
    /// The conditions from [`only`](Self::only), which apply to every caller.
    filters: Vec<Expr>,
    is_meant_for_all_tenants: bool,
}

/// Which callers may use the rows of a source.
#[derive(Clone)]
enum AccessRule {
    /// The app has not set a rule.
    Unset,
    Members,
    MembersAndGuests,
    /// A user may use the rows that meet this condition on the user's key.
    When(Condition),
}

/// The caller on whose behalf rows are selected.
pub(crate) enum Viewer {
    /// A user, with their primary key.
    User(Value),
    /// The system caller, to which the rules about users do not apply.
    System,
    /// An anonymous caller.
    Guest,
    /// Any other caller that has no user.
    NoUser,
}

impl Source {
    /// Creates a source for the rows of `table`, where `column` holds the primary key of the tenant
    /// that owns the row.
    pub fn per_tenant(table: &'static str, column: &'static str) -> Self {
        let source =
            Self::per_tenant_when(table, move |tenant| equals(Expr::col((table, column)), tenant));
        Self { tenant_column: Some(column), ..source }
    }

    /// Creates a source for the rows of `table`, where a condition decides which tenant owns a row.
    ///
    /// `belongs` receives the tenant's primary key and returns the condition, such as a subquery on
    /// the row's parent.
    pub fn per_tenant_when(
        table: &'static str,
        belongs: impl Fn(Value) -> Expr + Send + Sync + 'static,
    ) -> Self {
        Self { tenant: Some(Arc::new(belongs)), ..Self::shared(table) }
    }

    /// Creates a source for a table whose rows belong to no tenant. In an app without tenants,
    /// every table is of this kind.
    #[doc(alias = "global")]
    pub fn shared(table: &'static str) -> Self {
        Self {
            table,
            key_column: "id",
            tenant_column: None,
            tenant: None,
            access_rule: AccessRule::Unset,
            filters: Vec::new(),
            is_meant_for_all_tenants: false,
        }
    }

    /// Declares that every tenant is meant to reach all the rows of a [shared](Self::shared)
    /// source, as with a table of countries. This changes no query.
    ///
    /// Without this declaration, an app with tenants gets a warning about a dataset over the
    /// source, about a typed id of the source in an action that writes, and about an `exists` or
    /// `unique` rule on the source. Each of those would let one tenant count, change or probe the
    /// rows of another.
    pub fn for_all_tenants(self) -> Self {
        Self { is_meant_for_all_tenants: true, ..self }
    }

    /// Sets the name of the primary key's column. The default is `id`.
    #[doc(alias = "primary_key")]
    pub fn keyed_by(self, key_column: &'static str) -> Self {
        Self { key_column, ..self }
    }

    /// Lets every caller who may run an action use all the rows in scope. Anonymous callers are the
    /// exception: they can use the rows only if the source is [shared](Self::shared).
    pub fn open_to_members(self) -> Self {
        Self { access_rule: AccessRule::Members, ..self }
    }

    /// Lets the same callers as [`open_to_members`](Self::open_to_members) use the rows, and also
    /// the anonymous callers that a tenant [admits](crate::Tenant::admits_guests).
    #[doc(alias = "anonymous", alias = "public")]
    pub fn open_to_guests(self) -> Self {
        Self { access_rule: AccessRule::MembersAndGuests, ..self }
    }

    /// Lets a user use only the rows whose `column` holds that user's primary key.
    pub fn owned_by(self, column: &'static str) -> Self {
        let table = self.table;
        self.open_when(move |user| equals(Expr::col((table, column)), user))
    }

    /// Lets a user use only the rows that meet a condition. `may_use` receives the user's primary
    /// key and returns that condition.
    ///
    /// A call that has no user finds no rows. The exception is
    /// [`Caller::system`](crate::Caller::system), to which the condition does not apply.
    #[doc(alias = "policy")]
    pub fn open_when(self, may_use: impl Fn(Value) -> Expr + Send + Sync + 'static) -> Self {
        Self { access_rule: AccessRule::When(Arc::new(may_use)), ..self }
    }

    /// Adds a condition that applies to every caller, such as "not deleted". Enact treats a row
    /// that fails the condition as if it did not exist.
    #[doc(alias = "filter", alias = "soft_delete")]
    pub fn only(mut self, condition: Expr) -> Self {
        self.filters.push(condition);
        self
    }

    pub(crate) fn is_per_tenant(&self) -> bool {
        self.tenant.is_some()
    }

    /// Returns the condition that a row belongs to the tenant with this key. A shared source has
    /// none.
    pub(crate) fn belongs_to(&self, tenant: Value) -> Option<Expr> {
        self.tenant.as_ref().map(|belongs| Expr::tuple([belongs(tenant)]))
    }

    /// Returns whether every member of a tenant may use every row that belongs to that tenant.
    pub(crate) fn is_open_to_whole_tenant(&self) -> bool {
        let has_no_user_rule =
            matches!(self.access_rule, AccessRule::Members | AccessRule::MembersAndGuests);
        has_no_user_rule && self.filters.is_empty()
    }

    /// Returns whether nothing ties a row to a tenant or a user, and the app has not confirmed that
    /// with [`for_all_tenants`](Self::for_all_tenants).
    pub(crate) fn is_unscoped(&self) -> bool {
        !self.is_per_tenant() && !self.depends_on_user() && !self.is_meant_for_all_tenants
    }

    /// Removes the tenant condition, so that the source covers the rows of every tenant.
    pub(crate) fn across_tenants(self) -> Self {
        Self { tenant: None, ..self }
    }

    /// Returns whether the rows in scope depend on which user is calling.
    pub(crate) fn depends_on_user(&self) -> bool {
        matches!(self.access_rule, AccessRule::When(_))
    }

    /// Returns whether the app has said which callers may use the rows.
    pub(crate) fn has_access_rule(&self) -> bool {
        !matches!(self.access_rule, AccessRule::Unset)
    }

    /// Returns a column's name, qualified with this source's table.
    pub(crate) fn column(&self, name: &'static str) -> Expr {
        Expr::col((self.table, name))
    }

    /// Builds a `SELECT` of the rows in scope. The caller adds the columns.
    pub(crate) fn select(&self, tenant: Option<Value>, viewer: Viewer) -> SelectStatement {
        let no_rows = || Expr::cust("1 = 0");
        let tenant = self.tenant.as_ref().map(|belongs| tenant.map_or_else(no_rows, &**belongs));
        let user = match (&self.access_rule, viewer) {
            (AccessRule::When(may_use), Viewer::User(user)) => Some(may_use(user)),
            (AccessRule::When(_), Viewer::Guest | Viewer::NoUser) => Some(no_rows()),
            (AccessRule::Unset | AccessRule::Members, Viewer::Guest) if self.is_per_tenant() => {
                Some(no_rows())
            }
            _ => None,
        };

        let mut select = Query::select().from(self.table).take();
        for condition in tenant.into_iter().chain(user).chain(self.filters.iter().cloned()) {
            // Wrapping the condition in a one-element tuple makes SeaQuery write parentheses.
            select.and_where(Expr::tuple([condition]));
        }
        select
    }
}

/// Returns the condition that `column` equals `value`.
///
/// It is written with `IN`, because SQLite plans a query with `column = ?` again each time that a
/// value is bound to it. Every engine treats `IN` with one value as an equality.
pub(crate) fn equals(column: Expr, value: impl Into<Expr>) -> Expr {
    column.is_in([value.into()])
}

impl fmt::Debug for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Source").field("table", &self.table).finish_non_exhaustive()
    }
}
