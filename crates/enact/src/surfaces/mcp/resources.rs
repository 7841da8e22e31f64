//! The `resources/…` methods, which serve Reads under URIs, and the table view.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use mime::Mime;
use percent_encoding::percent_decode_str;
use rmcp::model::{ErrorCode, ErrorData};
use serde_json::{Map, Value, json};

use super::message::Lifecycle;
use super::methods::{MessageContext, MethodResult, Request, encode_uncacheable};
use super::{Server, view};
use crate::base::error::call_error::{CallError, CallErrorKind};
use crate::core::action::Action;
use crate::core::app::App;
use crate::core::catalog::validation::parameters_of;
use crate::core::catalog::{Catalog, CatalogEntry};
use crate::core::declare::Declare;
use crate::core::effect::Read;
use crate::core::finding::{Finding, Severity};
use crate::core::pipeline::{self, Call, CompletedCall};
use crate::core::runtime::log_failure;
use crate::core::surface::EntryPoint;
use crate::schema::InputOrigin;
use crate::schema::input::Input;

impl<A: App, T: Action<A>> Declare<A, T> {
    /// Offers this Read to MCP clients as a resource, which a user can attach to a conversation.
    ///
    /// ```
    /// # use example_notes::*;
    /// use enact::prelude::*;
    ///
    /// /// The glossary's entry for one word.
    /// #[enact::action(mcp_resource = "notes://glossary/{word}", authorize = |_| Ok(()))]
    /// async fn define(_: &Cx<Notes>, word: String) -> Result<String> {
    ///     Ok(format!("{word} has no definition yet."))
    /// }
    /// # #[tokio::main] async fn main() { start_with(|builder| builder.add::<Define>()).await; }
    /// ```
    ///
    /// Each parameter of `uri` fills the input field of the same name, and every required field needs
    /// a parameter. The URI does not name the tenant, because the MCP endpoint already does.
    ///
    /// A client reads the output as JSON. If the output is a [`Download`](crate::Download), the
    /// client reads the file. This method does not make the action a tool.
    pub fn mcp_resource(mut self, uri: &str) -> Self
    where
        T: Action<A, Effect = Read>,
    {
        if self.declaration.mcp_resource.replace(uri.to_owned()).is_some() {
            let text =
                "it says `mcp_resource` twice, but a resource has one URI. Remove one of them.";
            self.declaration.findings.push((Severity::Fatal, text.to_owned()));
        }
        self
    }
}

/// The name and the value of each parameter of a URI.
type Parameters = Vec<(String, String)>;

/// Finds the action that serves a URI.
pub(super) struct Resources<A: App> {
    by_uri: matchit::Router<Arc<CatalogEntry<A>>>,
    pub(super) is_empty: bool,
}

impl<A: App> Resources<A> {
    /// Returns the app's resources, and a finding for each one that is declared wrongly.
    pub(super) fn of(catalog: &Catalog<A>) -> (Self, Vec<Finding>) {
        let mut resources = Self { by_uri: matchit::Router::new(), is_empty: true };
        let mut findings = Vec::new();

        for entry in catalog.entries() {
            let Some(uri) = &entry.declaration.mcp_resource else { continue };
            resources.is_empty = false;

            let error = config_error(uri, entry).or_else(|| {
                let error = resources.by_uri.insert(uri, entry.clone()).err()?;
                Some(format!("`{uri}` cannot be the URI of its resource: {error}."))
            });
            findings
                .extend(error.map(|text| Finding::for_action(&entry.name, Severity::Fatal, &text)));
        }
        (resources, findings)
    }

    /// Returns the action that serves `uri`, and the values of the URI's parameters.
    fn find(&self, uri: &str) -> Option<(&Arc<CatalogEntry<A>>, Parameters)> {
        let found = self.by_uri.at(uri).ok()?;

        let parameters = found.params.iter().map(|(name, value)| {
            Some((name.to_owned(), percent_decode_str(value).decode_utf8().ok()?.into_owned()))
        });
        Some((found.value, parameters.collect::<Option<_>>()?))
    }
}

/// Returns a message if `uri` is not a template from which the action's input can be built.
fn config_error<A: App>(uri: &str, entry: &CatalogEntry<A>) -> Option<String> {
    let is_scheme = |scheme: &str| {
        scheme.starts_with(|c: char| c.is_ascii_alphabetic())
            && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
    };
    let has_scheme = uri.split_once(':').is_some_and(|(scheme, _)| is_scheme(scheme));
    if !has_scheme || uri.contains("{*") || uri.contains(char::is_whitespace) || uri == view::URI {
        return Some(format!(
            "`{uri}` cannot be the URI of its resource. Write one like `board://tasks/{{task}}`."
        ));
    }

    let schema = entry.model_schema();
    if let Some(name) = parameters_of(uri).find(|name| !schema.shape.declares(name)) {
        return Some(format!(
            "its resource `{uri}` has the parameter `{{{name}}}`, but its input has no such field. Spell both alike."
        ));
    }

    let unfilled =
        schema.required_fields().find(|name| parameters_of(uri).all(|it| it != *name))?;
    Some(format!(
        "its resource `{uri}` does not fill the required field `{unfilled}`. Add `{{{unfilled}}}` to the URI."
    ))
}

impl<A: App> Server<A> {
    /// Handles `resources/list`, which returns the resources that have a fixed URI.
    pub(super) async fn list_resources(&self, request: Request<'_, A>) -> MethodResult {
        let lifecycle = request.lifecycle;

        let mut resources = Vec::from_iter(self.tools.has_table.then(view::listing));
        resources.extend(self.describe_resources(request, "uri", false).await?);
        encode_uncacheable(json!({ "resources": resources }), lifecycle)
    }

    /// Handles `resources/templates/list`, which returns the resources whose URI has parameters.
    pub(super) async fn list_resource_templates(&self, request: Request<'_, A>) -> MethodResult {
        let lifecycle = request.lifecycle;

        let templates = self.describe_resources(request, "uriTemplate", true).await?;
        encode_uncacheable(json!({ "resourceTemplates": templates }), lifecycle)
    }

    /// Describes the resources whose access checks the caller passes, and whose URI does or does not
    /// have parameters. `uri_key` is the key under which the URI goes.
    async fn describe_resources(
        &self,
        request: Request<'_, A>,
        uri_key: &str,
        has_parameters: bool,
    ) -> Result<Vec<Value>, ErrorData> {
        if self.resources.is_empty {
            return Ok(Vec::new());
        }

        let listed = self.listed(EntryPoint::McpContent, request).await?;
        let described = listed.iter().filter_map(|entry| {
            let uri = entry.declaration.mcp_resource.as_ref();
            let uri = uri.filter(|uri| uri.contains('{') == has_parameters)?;

            let mut resource = json!({ uri_key: uri, "name": *entry.name, "description": entry.input.description });
            if !entry.output.is_file {
                resource["mimeType"] = "application/json".into();
            }
            Some(resource)
        });
        Ok(described.collect())
    }

    /// Handles `resources/read`. A resource that the caller may not read gives the same error as one
    /// that does not exist.
    pub(super) async fn read_resource(&self, request: Request<'_, A>) -> MethodResult {
        let Request { params, lifecycle, context } = request;
        let uri = params.uri.as_deref().unwrap_or_default();
        if self.tools.has_table && uri == view::URI {
            return encode_uncacheable(json!({ "contents": [view::contents()] }), lifecycle);
        }

        let not_found = || {
            let code = match lifecycle {
                Lifecycle::Handshake => ErrorCode::RESOURCE_NOT_FOUND,
                Lifecycle::Stateless => ErrorCode::INVALID_PARAMS,
            };
            ErrorData::new(code, "Resource not found", Some(json!({ "uri": params.uri })))
        };
        let found = self.resources.find(uri).filter(|(entry, _)| context.includes(entry));
        let (entry, fixed) = found.ok_or_else(not_found)?;

        let MessageContext { caller, auth_transaction, memory, .. } = context;
        let input = Ok(Input::new(Map::new(), InputOrigin::Model));
        let call = Call {
            fixed,
            auth_transaction,
            memory,
            ..Call::new(EntryPoint::McpContent, caller, input)
        };

        let is_missing =
            |error: &CallError| error.is_unlisted() || error.kind() == CallErrorKind::NotFound;
        let completed = pipeline::run(&self.runtime, Some(entry), call).await;
        let completed = completed.map_err(|error| {
            if is_missing(&error) { not_found() } else { self.content_error(error) }
        })?;

        let mut contents = self.contents_of(completed, entry).await?;
        contents["uri"] = uri.into();
        encode_uncacheable(json!({ "contents": [contents] }), lifecycle)
    }

    /// Converts a call's output into a resource's contents, which do not have their URI yet.
    async fn contents_of(
        &self,
        completed: CompletedCall,
        entry: &CatalogEntry<A>,
    ) -> Result<Value, ErrorData> {
        let limits = &self.runtime.limits;
        let localizer = completed.localizer.clone();

        if !entry.output.is_file {
            return match completed.json.get() {
                json if json.len() > limits.mcp_content_bytes => Err(self.too_large(&localizer)),
                json => Ok(json!({ "mimeType": "application/json", "text": json })),
            };
        }

        let request_id = completed.request_id;
        let failed = || ErrorData::internal_error(localizer.message("enact-failed"), None);
        let file = completed.into_download().ok_or_else(failed)?;
        let content_type = file.content_type().parse().unwrap_or(mime::APPLICATION_OCTET_STREAM);

        let bytes = file.read_at_most(limits.mcp_content_bytes, limits.call_time).await;
        let bytes =
            bytes.inspect_err(|error| log_failure(error, request_id)).map_err(|_| failed())?;
        let bytes = bytes.ok_or_else(|| self.too_large(&localizer))?;

        Ok(match str::from_utf8(&bytes).ok().filter(|_| is_text(&content_type)) {
            Some(text) => json!({ "mimeType": content_type.as_ref(), "text": text }),
            None => {
                json!({ "mimeType": content_type.as_ref(), "blob": BASE64_STANDARD.encode(&bytes) })
            }
        })
    }
}

fn is_text(content_type: &Mime) -> bool {
    let syntax = content_type.suffix().unwrap_or(content_type.subtype());
    content_type.type_() == mime::TEXT || syntax == mime::JSON || syntax == mime::XML
}
