//! Where the commands write the files that they generate.

use std::path::PathBuf;

use crate::core::app::App;
use crate::core::builder::Builder;
use crate::core::checked_app::CheckedApp;
use crate::core::extension::Extension;

pub(crate) fn install<A: App>(builder: &mut Builder<A>) {
    builder.extensions.install(FilePaths {
        snapshot: "actions.exposure.json".into(),
        typescript: "actions.ts".into(),
    });
}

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
    /// Where `check` keeps the snapshot. The default is `actions.exposure.json` in the working
    /// directory.
    pub fn snapshot_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.extensions.get_mut::<FilePaths>().snapshot = path.into();
        self
    }

    /// Where the `typescript` command writes. The default is `actions.ts` in the working directory.
    pub fn typescript_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.extensions.get_mut::<FilePaths>().typescript = path.into();
        self
    }
}
