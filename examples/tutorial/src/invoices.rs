use enact::prelude::*;
use enact::{Builder, Cursor, Page};

use crate::app::{Invoicing, Role};

/// A request for payment that the company has sent to a customer.
#[derive(Record, sqlx::FromRow, serde::Serialize, schemars::JsonSchema)]
#[record(table = "invoices", per_tenant = "company_id", open_to_members)]
struct Invoice {
    id: Id<Invoice>,
    customer: String,
    cents: i64,
    paid: bool,
}

fn any_member(cx: &Cx<Invoicing>) -> Result<()> {
    allow_if(cx.membership().is_ok())
}

fn owner(cx: &Cx<Invoicing>) -> Result<()> {
    allow_if(*cx.membership()? == Role::Owner)
}

/// Create an invoice.
#[enact::action(authorize = owner, expose_mcp, toolset = "default", share_output)]
#[enact::action(post = "/companies/{company}/invoices")]
#[enact::action(created = "/companies/{company}/invoices/{id}")]
async fn create_invoice(
    cx: &Cx<Invoicing, Write>,
    /// The name of the customer who has to pay.
    #[schemars(length(min = 1, max = 120))]
    customer: String,
    /// The amount, in cents.
    #[schemars(range(min = 1))]
    cents: i64,
) -> Result<Invoice> {
    let sql = "insert into invoices (company_id, customer, cents) values ($1, $2, $3) returning *";
    let insert = sqlx::query_as(sql).bind(&cx.tenant()?.id).bind(customer).bind(cents);

    Ok(insert.fetch_one(cx.db()).await?)
}

/// List the invoices, newest first.
#[enact::action(authorize = any_member, expose_mcp, toolset = "default")]
#[enact::action(get = "/companies/{company}/invoices")]
async fn list_invoices(
    cx: &Cx<Invoicing>,
    /// Only invoices whose customer's name contains this text.
    search: Option<String>,
    /// The size of a page. The default is 20.
    #[schemars(range(min = 1, max = 100))]
    limit: Option<u32>,
    cursor: Option<Cursor>,
) -> Result<Page<Invoice>> {
    let invoices = cx.list::<Invoice>().search(["customer"], search).order_by_desc("id");

    invoices.page(cursor, limit.unwrap_or(20)).await
}

/// Show one invoice.
#[enact::action(authorize = any_member, expose_mcp, toolset = "default")]
#[enact::action(get = "/companies/{company}/invoices/{invoice}", etag = "invoice")]
async fn show_invoice(cx: &Cx<Invoicing>, invoice: Id<Invoice>) -> Result<Invoice> {
    cx.load(&invoice).await
}

/// Change an invoice. A field that is left out keeps its value.
#[enact::action(authorize = owner, expose_mcp, toolset = "default")]
#[enact::action(patch = "/companies/{company}/invoices/{invoice}", etag = "invoice")]
async fn update_invoice(
    cx: &Cx<Invoicing, Write>,
    invoice: Id<Invoice>,
    #[schemars(range(min = 1))] cents: Option<i64>,
    paid: Option<bool>,
) -> Result<Invoice> {
    let sql = "update invoices set cents = coalesce($1, cents), paid = coalesce($2, paid)
               where id = $3 returning *";
    let update = sqlx::query_as(sql).bind(cents).bind(paid).bind(invoice);

    Ok(update.fetch_one(cx.db()).await?)
}

/// Delete an invoice permanently.
#[enact::action(toolset = "default")]
#[enact::action(authorize = owner, delete = "/companies/{company}/invoices/{invoice}")]
async fn delete_invoice(cx: &Cx<Invoicing, Destructive>, invoice: Id<Invoice>) -> Result<()> {
    sqlx::query("delete from invoices where id = $1").bind(invoice).execute(cx.db()).await?;

    Ok(())
}

// `#[enact::action]` has turned each function into a struct, which is named after the function.
pub fn actions(builder: Builder<Invoicing>) -> Builder<Invoicing> {
    builder
        .add::<CreateInvoice>()
        .add::<ListInvoices>()
        .add::<ShowInvoice>()
        .add::<UpdateInvoice>()
        .add::<DeleteInvoice>()
}

impl Confirm<Invoicing> for DeleteInvoice {
    async fn card(&self, cx: &Cx<Invoicing>) -> Result<Card> {
        // The card shows what is in the database, and not what the model says about it.
        let invoice = cx.load(&self.invoice).await?;
        let amount = format!("{}.{:02}", invoice.cents / 100, invoice.cents % 100);

        Ok(Card::new("Delete this invoice?").row("For", invoice.customer).row("Amount", amount))
    }
}
