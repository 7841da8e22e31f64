//! The procedural macros of Enact. The `enact` crate re-exports them, and has their documentation.
//!
//! The macros only write code that an app could write by hand. They keep the spans of the app's own
//! tokens, so that the compiler and editors point at the app's lines and not at the macro.

mod action;
mod record;
mod setting;

use proc_macro::TokenStream;

#[allow(missing_docs, reason = "the documentation is on the re-export, where its links resolve")]
#[proc_macro_attribute]
pub fn action(settings: TokenStream, function: TokenStream) -> TokenStream {
    action::expand(settings.into(), function.into()).into()
}

#[allow(missing_docs, reason = "the documentation is on the re-export, where its links resolve")]
#[proc_macro_derive(Record, attributes(record))]
pub fn derive_record(item: TokenStream) -> TokenStream {
    record::expand(item.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
