//! An app's routes for other programs, from the schemas that validate.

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
use crate::schema::output::OutputForm;
use crate::surfaces::http::HttpExtension;

const METHODS: [Method; 5] =
    [Method::GET, Method::POST, Method::PUT, Method::PATCH, Method::DELETE];
const RESERVED: &str = "arguments await break case catch class const continue debugger default delete do else \
    enum eval export extends false finally for function if implements import in instanceof interface let new \
    null package private protected public return static super switch this throw true try typeof var void while \
    with yield";

struct Route<'a, A: App> {
    /// A JavaScript identifier that no other route has.
    id: String,
    entry: &'a CatalogEntry<A>,
    method: Method,
    path: String,
    is_mounted: bool,
}

/// The generated routes and then the mounted ones. The switches are left out, as in the snapshot.
fn routes<A: App>(checked: &CheckedApp<A>) -> Vec<Route<'_, A>> {
    let (catalog, prefixes) = (&checked.runtime.catalog, checked.http_settings().prefixes::<A>());
    let generated = catalog.entries().filter(|entry| entry.exposure.route.is_ok()).map(|entry| {
        let path = format!("{}/actions/{}", prefixes[usize::from(entry.tenant_scoped)], entry.name);
        Route { id: entry.name.to_string(), entry, method: Method::POST, path, is_mounted: false }
    });
    let mut routes: Vec<_> = generated.collect();
    let mounts = &checked.extensions.get::<HttpExtension>().mounts;
    for (mount, entry) in mounts.iter().filter_map(|it| Some((it, catalog.of_type(it.action)?))) {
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
    let mut taken = HashSet::new();
    for route in &mut routes {
        let mut name = route.id.to_lower_camel_case();
        if !name.starts_with(char::is_alphabetic) || RESERVED.split(' ').any(|word| word == name) {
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
    fn parameters(&self) -> Vec<&str> {
        parameters_of(&self.path).collect()
    }

    /// Without the fields that the path fills.
    fn input(&self) -> Value {
        self.entry.input.advertised_without(&self.parameters())
    }

    /// Of the body as HTTP sends it. A type that has no schema can be anything.
    fn output(&self) -> Value {
        match (&self.entry.output.advertised, self.entry.output.form) {
            (Some(schema), OutputForm::Other) => json!(schema)["properties"]["result"].take(),
            (schema, _) => schema.clone().unwrap_or_default().into(),
        }
    }
}
