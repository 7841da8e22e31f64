//! Which of the app's pages a request says the person is on.

use serde_json::Value;

use crate::base::translations::sentence::Sentence;

pub(in crate::surfaces::agent) struct Page {
    pub(in crate::surfaces::agent) path: String,
    pub(super) route: String,
    pub(super) component: String,
}

/// What the model is told. `tenant` is the tenant's parameter, and its value in this request.
pub(super) fn context(
    pages: &[Page],
    claimed: &Value,
    tenant: Option<(&str, Option<&str>)>,
) -> Option<Sentence> {
    let path = claimed["path"].as_str()?.split(['?', '#']).next()?;
    let page = pages.iter().find(|page| {
        claimed.get("component").is_none_or(|component| *component == page.component)
            && page.has(path, tenant)
    })?;
    Some(
        Sentence::built_in("enact-agent-page")
            .with("route", &page.route)
            .with("component", &page.component),
    )
}

impl Page {
    fn has(&self, path: &str, tenant: Option<(&str, Option<&str>)>) -> bool {
        let [own, claimed] =
            [&self.path, path].map(|it| it.trim_end_matches('/').split('/').collect::<Vec<_>>());
        let fits = |(own, claimed): (&&str, &&str)| match (
            own.strip_prefix('{').and_then(|it| it.strip_suffix('}')),
            tenant,
        ) {
            (Some(name), Some((parameter, route_key))) if name == parameter => {
                route_key
                    == Some(&percent_encoding::percent_decode_str(claimed).decode_utf8_lossy())
            }
            (Some(_), _) => !claimed.is_empty(),
            (None, _) => own == claimed,
        };
        own.len() == claimed.len() && own.iter().zip(&claimed).all(fits)
    }
}
