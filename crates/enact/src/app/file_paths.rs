//! The settings for where the commands write the files that they generate.

use std::path::PathBuf;

use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Extension;

/// Adds the default paths to a new builder.
pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(FilePaths {
        snapshot: "actions.exposure.json".into(),
        typescript: "actions.ts".into(),
    });
}

/// The paths of the exposure snapshot and of the generated TypeScript file.
pub(super) struct FilePaths {
    pub(super) snapshot: PathBuf,
    pub(super) typescript: PathBuf,
}

impl<A: App> Extension<A> for FilePaths {}

impl FilePaths {
    pub(super) fn of<A: App>(app: &CheckedApp<A>) -> &Self {
        app.extensions.get()
    }
}

impl<A: App> Builder<A> {
    /// Sets the path of the exposure snapshot, the file in which the command `check --update`
    /// records what each action exposes. The default is `actions.exposure.json` in the working
    /// directory.
    pub fn snapshot_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.extensions.get_mut::<FilePaths>().snapshot = path.into();
        self
    }

    /// Sets the path of the file that the `typescript` command writes. The default is `actions.ts`
    /// in the working directory.
    pub fn typescript_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.extensions.get_mut::<FilePaths>().typescript = path.into();
        self
    }
}
