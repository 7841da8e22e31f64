//! A collection that holds at most one value of each type.

use std::any::Any;

/// Values that are looked up by their type.
///
/// The core uses this to store things for features whose types it does not know. It holds only a
/// few values, so a linear search is faster than hashing.
#[derive(Default)]
pub(crate) struct TypeMap(Vec<Box<dyn Any + Send + Sync>>);

impl TypeMap {
    /// Stores `value`, and replaces any earlier value of the same type.
    pub(crate) fn insert<T: Any + Send + Sync>(&mut self, value: T) {
        self.0.retain(|stored| !stored.is::<T>());
        self.0.push(Box::new(value));
    }

    pub(crate) fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find_map(|stored| stored.downcast_ref())
    }

    /// Changes the value of the type `T`, starting from the default if there is none yet.
    pub(crate) fn update<T: Any + Default + Send + Sync>(&mut self, change: impl FnOnce(&mut T)) {
        match self.0.iter_mut().find_map(|stored| stored.downcast_mut()) {
            Some(value) => change(value),
            None => {
                let mut value = T::default();
                change(&mut value);
                self.insert(value);
            }
        }
    }

    /// Returns a value that an extension always stores at start-up. Panics as [`installed`] does.
    pub(crate) fn require<T: Any>(&self) -> &T {
        installed(self.get())
    }
}

/// Unwraps a value that is present whenever its feature is listed in `app/wiring.rs`.
///
/// No input or setting can make the value absent. Only a feature that was never wired in can, and
/// then the first test of that feature fails.
#[allow(clippy::panic, reason = "only a mistake in Enact's own wiring can cause this")]
pub(crate) fn installed<T>(value: Option<T>) -> T {
    value.unwrap_or_else(|| panic!("`{}` is not installed", std::any::type_name::<T>()))
}
