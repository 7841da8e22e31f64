//! The `typescript` and `openapi` commands, which describe the app's HTTP routes.

use std::fs;

use crate::app::export;
use crate::app::file_paths::FilePaths;
use crate::core::app::App;
use crate::core::checked_app::CheckedApp;
use crate::schema::json;
use crate::terminal::output::{CommandResult, Exit};

/// Writes the TypeScript file. If `only_check` is set, this writes nothing, and fails if the file
/// is missing or out of date.
pub(super) fn typescript<A: App>(
    app: &CheckedApp<A>,
    only_check: bool,
) -> Result<CommandResult, CommandResult> {
    app.ensure_can_start().map_err(CommandResult::failure)?;

    let current = export::typescript(app);
    let file = &FilePaths::of(app).typescript;
    let path = file.display();

    if only_check {
        // The comparison is line by line, because Git may have changed the line endings.
        let is_current =
            |bytes: Vec<u8>| json::text(&bytes).is_ok_and(|text| text.lines().eq(current.lines()));
        return match fs::read(file).map(is_current) {
            Ok(true) => Ok(CommandResult::message(Exit::Success, &format!("{path} is current."))),
            Ok(false) => Err(CommandResult::message(
                Exit::Refused,
                &format!("{path} is out of date. Run `typescript`."),
            )),
            Err(error) => Err(CommandResult::message(
                Exit::Refused,
                &format!("{path} cannot be read ({error}). Run `typescript`."),
            )),
        };
    }

    let written =
        file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(file, current));
    written.map_err(|error| CommandResult::failure(format!("cannot write {path}: {error}")))?;
    Ok(CommandResult::message(Exit::Success, &format!("Wrote {path}.")))
}

/// Prints the OpenAPI document.
pub(super) fn openapi<A: App>(app: &CheckedApp<A>) -> Result<CommandResult, CommandResult> {
    app.ensure_can_start().map_err(CommandResult::failure)?;
    Ok(CommandResult::output(&format!("{:#}", export::openapi(app))))
}
