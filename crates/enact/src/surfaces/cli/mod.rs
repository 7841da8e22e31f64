//! The command-line surface. The `run` command calls one action, and prints its output or its
//! error.

mod file;
mod help;
mod input;
mod progress_bar;
mod table;

use std::path::PathBuf;
use std::sync::Arc;

use clap::Args;
use serde_json::{Value, json};

use crate::base::environment::program;
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::base::text::suggestion::did_you_mean;
use crate::base::translations::locale::Locale;
use crate::core::app::App;
use crate::core::caller::Caller;
use crate::core::catalog::CatalogEntry;
use crate::core::checked_app::CheckedApp;
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::progress::CallMonitor;
use crate::core::surface::EntryPoint;
use crate::features::table::csv_request::CsvRequest;
use crate::terminal::lookup::find_user;
use crate::terminal::output::{CommandResult, Exit, Streams, escape_newlines};

#[derive(Clone, Debug, Args)]
#[command(disable_help_flag = true, arg_required_else_help = true)]
pub(crate) struct Run {
    /// The action's name, as `list` shows it
    #[arg(required_unless_present = "help")]
    name: Option<String>,
    /// Fields of the input. Dotted keys nest, and a repeated key makes a list
    #[arg(value_name = "KEY=VALUE", value_parser = input::parse_pair)]
    pairs: Vec<(String, String)>,
    /// The input as JSON, @FILE, or - for standard input
    #[arg(long, value_name = "JSON|@FILE|-")]
    input: Option<String>,
    /// The user to act as
    #[arg(long = "as", value_name = "USER")]
    user: Option<String>,
    /// The tenant's route key
    #[arg(long, value_name = "KEY")]
    tenant: Option<String>,
    /// The language of messages
    #[arg(long)]
    locale: Option<Locale>,
    /// An idempotency key. A retry prints the stored output and runs nothing
    #[arg(long)]
    key: Option<String>,
    /// Print the output as JSON on one line
    #[arg(long)]
    json: bool,
    /// Print a table as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// Where to save the file that the action returns
    #[arg(long, value_name = "FILE", conflicts_with_all = ["json", "csv"])]
    output: Option<PathBuf>,
    /// Print help, or the input fields of the named action
    #[arg(long, short)]
    help: bool,
}

impl Run {
    /// Runs the named action, or prints help. The app is started only after the arguments have been
    /// checked.
    pub(crate) async fn execute<A: App>(
        self,
        app: CheckedApp<A>,
        streams: &mut Streams<'_>,
    ) -> Result<CommandResult, CommandResult> {
        let Some(name) = self.name.as_deref().map(str::trim) else {
            let command = clap::Command::new("run").bin_name(format!("{} run", program()));
            return Ok(CommandResult::output(
                Self::augment_args(command).render_help().to_string().trim_end(),
            ));
        };

        app.ensure_can_start().map_err(CommandResult::failure)?;
        let catalog = &app.runtime.catalog;
        let limits = app.runtime.limits.clone();
        let Some(entry) = catalog.named(name).cloned() else {
            let hint = did_you_mean(name, catalog.entries().map(|entry| &*entry.name));
            return Err(CommandResult::message(
                Exit::DeniedOrNotFound,
                &format!("There is no action {name:?}.{hint}"),
            ));
        };

        if self.help {
            return Ok(help::help(&entry));
        }
        if self.csv && !entry.output.is_table() {
            let text = format!("`{name}` does not answer with a table, so it has no CSV.");
            return Err(CommandResult::message(Exit::Invalid, &text));
        }

        if self.output.is_some() != entry.output.is_file {
            let text = match entry.output.is_file {
                true => {
                    format!("`{name}` returns a file. Say where to save it with --output FILE.")
                }
                false => format!("`{name}` does not return a file, so it has no --output."),
            };
            return Err(CommandResult::message(Exit::Invalid, &text));
        }

        let json = self
            .input
            .as_deref()
            .map_or(Ok(Vec::new()), |source| input::read_source(source, streams.input, &limits))?;
        let input = input::assemble(&json, &self.pairs, &limits);
        if let Ok(input) = &input {
            input::reject_unknown_keys(input, &entry.input.shape)?;
        }

        let actions = app.start().map_err(CommandResult::failure)?;
        let user = match &self.user {
            Some(name) => Some(find_user(&actions, name).await?),
            None => None,
        };

        let monitor = Arc::new(CallMonitor::default());
        let mut caller = self.caller(user);
        caller.monitor = Some(monitor.clone());

        let csv_request = CsvRequest::to(&entry).filter(|_| self.csv);
        let hook = csv_request.clone().map(|hook| Box::new(hook) as _);
        let call =
            Call { key: self.key.clone(), hook, ..Call::new(EntryPoint::AppCode, caller, input) };
        let outcome = tokio::select! {
            biased;
            never = progress_bar::draw(&monitor) => match never {},
            outcome = pipeline::run(&actions.runtime, Some(&entry), call) => outcome,
        };

        // A file's content may need the database, so it is saved before the app is shut down.
        let result = match (outcome, &self.output) {
            (Err(error), _) => Err(self.format_error(&error, &entry)),
            (Ok(completed), Some(path)) => file::save(completed, path, &limits).await,
            (Ok(completed), None) if entry.output.is_table() && !self.json => {
                let format = match csv_request.and_then(CsvRequest::into_file) {
                    Some(export) => table::Format::Export(export),
                    None if self.csv => table::Format::Csv,
                    None => table::Format::Drawn,
                };
                table::print(&completed, format, streams.output, &limits).await
            }
            (Ok(completed), None) => Ok(self.format_output(&completed)),
        };
        actions.finish().await;
        result
    }

    /// Builds the caller from the user and the `--tenant` and `--locale` flags.
    fn caller<A: App>(&self, user: Option<A::User>) -> Caller<A> {
        let mut caller = Caller::console(user);
        if let Some(route_key) = &self.tenant {
            caller = caller.in_tenant_named(route_key.trim());
        }
        if let Some(locale) = &self.locale {
            caller = caller.with_locale(locale.clone());
        }
        caller
    }

    /// Formats the output of a completed call as JSON, which is indented unless `--json` is given.
    fn format_output(&self, completed: &CompletedCall) -> CommandResult {
        // Indenting goes through a `Value`, which would round a very large or precise number.
        // Output that would change in this way is printed as it is.
        let round_trips = |value: &Value| *completed.json.get() == *value.to_string();
        let printed = match serde_json::from_str(completed.json.get())
            .ok()
            .filter(|value| !self.json && round_trips(value))
        {
            Some(value) => CommandResult::output(&format!("{value:#}")),
            None => CommandResult::output(completed.json.get()),
        };

        match completed.next_cursor() {
            _ if completed.is_replay() => {
                printed.and_message("Nothing ran. This is the output of the key's first call.")
            }
            Some(cursor) => printed.and_hint(&next_page_hint(&cursor)),
            None => printed,
        }
    }

    /// Formats a call's error and chooses its exit code. Adds a hint if a missing `--as` or
    /// `--tenant` may be the cause.
    fn format_error<A: App>(&self, error: &CallError, entry: &CatalogEntry<A>) -> CommandResult {
        let exit = match error.kind() {
            CallErrorKind::Refused => Exit::Refused,
            CallErrorKind::Invalid => Exit::Invalid,
            CallErrorKind::Denied | CallErrorKind::NotFound | CallErrorKind::Unauthenticated => {
                Exit::DeniedOrNotFound
            }
            CallErrorKind::Failed | CallErrorKind::Unavailable => Exit::Failed,
            CallErrorKind::AwaitingApproval => Exit::AwaitingApproval,
        };

        let mut lines = vec![error.message()];
        for violation in error.violations() {
            lines.push(format!(
                "  {} ({}): {}",
                escape_newlines(violation.field()),
                violation.rule(),
                violation.message()
            ));
        }
        lines.extend(error.listing().map(str::to_owned));

        match exit {
            Exit::DeniedOrNotFound
                if entry.tenant_scoped && (self.tenant.is_none() || self.user.is_none()) =>
            {
                lines.push(format!(
                    "`{}` runs in a tenant, as a member: give --tenant and --as.",
                    entry.name
                ));
            }
            Exit::DeniedOrNotFound if self.user.is_none() => {
                lines.push("To act as a person, give --as.".to_owned())
            }
            _ => {}
        }

        // A script reads the link from standard output.
        let printed = match error.approval() {
            Some(request) if self.json => {
                let approval = json!({
                    "id": request.id(),
                    "url": request.url(),
                    "expires_at": request.expires_at(),
                });
                CommandResult::output(&json!({ "approval": approval }).to_string())
            }
            Some(request) => CommandResult::output(request.url()),
            None => CommandResult::nothing(),
        };
        CommandResult { exit, ..printed }.and_message(&lines.join("\n"))
    }
}

/// Returns the advice for a person who has got one page of several.
fn next_page_hint(cursor: &str) -> String {
    format!("There are more results. For the next page, run this again with cursor={cursor}")
}
