//! Matches the page that a request says the user is on against the pages that the app has declared.

use serde_json::Value;

use crate::base::translations::sentence::Sentence;

/// A page that was declared with [`Copilot::page`](super::Copilot::page).
pub(in crate::surfaces::agent) struct Page {
    /// The pattern of the page's path, such as `/teams/{team}/tasks/{task}`.
    pub(in crate::surfaces::agent) path: String,
    pub(super) route: String,
    pub(super) component: String,
}

/// Returns the instruction that tells the model which page the user is on, if the `claimed` page
/// from the request's body matches a declared page.
///
/// `tenant` is the name of the tenant's path parameter, and that parameter's value in this request.
pub(super) fn instruction(
    pages: &[Page],
    claimed: &Value,
    tenant: Option<(&str, Option<&str>)>,
) -> Option<Sentence> {
    let path = claimed["path"].as_str()?.split(['?', '#']).next()?;
    let page = pages.iter().find(|page| {
        claimed.get("component").is_none_or(|component| *component == page.component)
            && page.matches(path, tenant)
    })?;

    Some(
        Sentence::built_in("enact-agent-page")
            .with("route", &page.route)
            .with("component", &page.component),
    )
}

impl Page {
    /// Returns whether `path` matches this page's pattern. The tenant's parameter matches only the
    /// request's own tenant, and any other parameter matches any segment that is not empty.
    fn matches(&self, path: &str, tenant: Option<(&str, Option<&str>)>) -> bool {
        let [pattern, claimed] = [&self.path, path]
            .map(|path| path.trim_end_matches('/').split('/').collect::<Vec<_>>());

        let segment_matches = |(pattern, claimed): (&&str, &&str)| {
            let parameter = pattern.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
            match (parameter, tenant) {
                (Some(name), Some((tenant_parameter, route_key))) if name == tenant_parameter => {
                    route_key
                        == Some(&percent_encoding::percent_decode_str(claimed).decode_utf8_lossy())
                }
                (Some(_), _) => !claimed.is_empty(),
                (None, _) => pattern == claimed,
            }
        };
        pattern.len() == claimed.len() && pattern.iter().zip(&claimed).all(segment_matches)
    }
}
