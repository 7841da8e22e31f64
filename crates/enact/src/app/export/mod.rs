//! Describes an app's HTTP routes for other programs, as TypeScript or OpenAPI. The descriptions
//! come from the same schemas that validate calls.

mod openapi;
mod typescript;

use std::collections::HashSet;

use heck::ToLowerCamelCase;
use http::Method;
use serde_json::{Value, json};

pub(crate) use self::openapi::openapi;
pub(crate) use self::typescript::typescript;
use crate::core::app::App;
use crate::core::catalog::CatalogEntry;
use crate::core::catalog::validation::parameters_of;
use crate::core::checked_app::CheckedApp;
use crate::core::effect::EffectKind;
use crate::schema::output::OutputKind;
use crate::surfaces::http::HttpExtension;

/// The methods for which a custom route is exported.
const METHODS: [Method; 5] =
    [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
/// The words that cannot name a constant in a JavaScript module, separated by spaces.
const RESERVED_WORDS: &str = "arguments await break case catch class const continue debugger default delete do else \
    enum eval export extends false finally for function if implements import in instanceof interface let new \
    null package private protected public return static super switch this throw true try typeof var void while \
    with yield";

/// One method and path on which an action is served.
struct Route<'a, A: App> {
    /// A JavaScript identifier that no other route has.
    id: String,
    entry: &'a CatalogEntry<A>,
    method: Method,
    path: String,
    /// Whether this is a custom route, as opposed to a generated one.
    is_mounted: bool,
}

/// Lists the generated routes, followed by the custom routes.
///
/// Like the exposure snapshot, this ignores the switches that disable a surface for the whole app.
fn routes<A: App>(app: &CheckedApp<A>) -> Vec<Route<'_, A>> {
    let catalog = &app.runtime.catalog;
    let prefixes = app.http_settings().prefixes::<A>();

    let generated = catalog.entries().filter(|entry| entry.exposure.route.is_ok()).map(|entry| {
        let path = format!("{}/actions/{}", prefixes[usize::from(entry.tenant_scoped)], entry.name);
        Route { id: entry.name.to_string(), entry, method: Method::POST, path, is_mounted: false }
    });
    let mut routes: Vec<_> = generated.collect();

    let mounts = &app.extensions.get::<HttpExtension>().mounts;
    for (mount, entry) in
        mounts.iter().filter_map(|mount| Some((mount, catalog.of_type(mount.action)?)))
    {
        let chosen = mount.methods();
        let is_served = |method: &Method| {
            (chosen.contains(method) || (chosen.is_empty() && method == Method::POST))
                && (entry.effect == EffectKind::Read || !method.is_safe())
        };
        routes.extend(METHODS.into_iter().filter(is_served).map(|method| Route {
            id: format!("{method} {}", entry.name),
            entry,
            method,
            path: mount.path.clone(),
            is_mounted: true,
        }));
    }

    // Turn each id into a JavaScript identifier, and add a number if another route already has it.
    let mut taken = HashSet::new();
    for route in &mut routes {
        let mut name = route.id.to_lower_camel_case();
        if !name.starts_with(char::is_alphabetic)
            || RESERVED_WORDS.split(' ').any(|word| word == name)
        {
            name = format!("action {}", route.id).to_lower_camel_case();
        }

        let numbered = (2_u32..).map(|number| format!("{name}{number}"));
        route.id = [name.clone()]
            .into_iter()
            .chain(numbered)
            .find(|id| taken.insert(id.clone()))
            .unwrap_or_default();
    }
    routes
}

impl<A: App> Route<'_, A> {
    /// Returns the names of the path's parameters.
    fn parameters(&self) -> Vec<&str> {
        parameters_of(&self.path).collect()
    }

    /// Returns the input schema, without the fields that the path's parameters fill.
    fn input(&self) -> Value {
        self.entry.input.advertised_without(&self.parameters())
    }

    /// Returns the schema of the HTTP response body. For an output type that has no schema, this is
    /// the empty schema, which allows any value.
    fn output(&self) -> Value {
        match (&self.entry.output.advertised, self.entry.output.form) {
            (Some(schema), OutputKind::Other) => json!(schema)["properties"]["result"].take(),
            (schema, _) => schema.clone().unwrap_or_default().into(),
        }
    }
}
