//! `cargo xtask api`: lists the public API in `api.txt`, so that any change to it shows in a diff.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};

use crate::project::{self, cargo, root, target_directory};

const CRATES: [&str; 2] = ["enact", "enact-guard"];

/// The HTML that rustdoc puts around a declaration, a field, a variant, an `impl` and a method.
const SIGNATURES: [(&str, &str); 3] = [
    (r#"<pre class="rust item-decl">"#, "</pre>"),
    (r#"<h3 class="code-header">"#, "</h3>"),
    (r#"<h4 class="code-header">"#, "</h4>"),
];

/// Builds the rustdoc pages, and compares each crate's `api.txt` with them. If `update` is set,
/// rewrites `api.txt` instead.
pub fn run(update: bool) -> Result<()> {
    let mut doc = cargo("doc --locked -p enact -p enact-guard --no-deps --all-features")?;
    project::run(doc.env("RUSTDOCFLAGS", "-D warnings"))?;
    for name in CRATES {
        let (file, now) = (root()?.join(format!("crates/{name}/api.txt")), listing(name)?);
        if update {
            fs::write(&file, &now)?;
        }
        let committed = fs::read_to_string(&file).with_context(|| file.display().to_string())?;
        let [committed, now] = [&committed, &now].map(|it| it.lines().collect::<BTreeSet<_>>());
        committed.difference(&now).for_each(|line| eprintln!("- {line}"));
        now.difference(&committed).for_each(|line| eprintln!("+ {line}"));
        ensure!(
            committed == now,
            "the API of `{name}` has changed. If that breaks no program, run `cargo xtask api`"
        );
    }
    Ok(())
}

fn listing(name: &str) -> Result<String> {
    let directory = target_directory()?.join("doc").join(name.replace('-', "_"));
    let (all, mut lines) = (fs::read_to_string(directory.join("all.html"))?, BTreeSet::new());
    for link in between(&all, r#"<li><a href=""#, "</a>").filter(|link| !link.starts_with('#')) {
        let (file, item) = link.split_once(r#"">"#).context("rustdoc's list has another form")?;
        let page = fs::read_to_string(directory.join(file))?;
        // Skip other crates' blanket implementations, which follow from what is already listed.
        let page = page.split(r#"<h2 id="blanket-implementations""#).next().unwrap_or_default();
        let signatures = SIGNATURES.iter().flat_map(|(open, close)| between(page, open, close));
        let signatures = signatures.map(text).filter(|it| !is_incidental(it));
        lines.extend(signatures.map(|signature| format!("{item}: {signature}\n")));
    }
    for module in ["", "prelude/"] {
        // Only one of the crates has a prelude.
        let page =
            fs::read_to_string(directory.join(module).join("index.html")).unwrap_or_default();
        let exports = between(&page, "<code>pub use ", "</code>").map(text);
        lines.extend(exports.map(|export| format!("/{module}: pub use {export}\n")));
    }
    ensure!(!lines.is_empty(), "nothing of `{name}` was found in the reference");
    Ok(lines.into_iter().collect())
}

/// Returns whether to leave a signature out of the listing.
///
/// Trait methods are left out, because the trait's declaration already has them, and the methods of
/// the standard library's traits change with the compiler. Of the auto traits, only `Send` and
/// `Sync` are part of the API.
fn is_incidental(signature: &str) -> bool {
    let others = ["Freeze for ", "Unpin for ", "UnwindSafe for ", "StructuralPartialEq for "];
    ["fn ", "async fn "].iter().any(|it| signature.starts_with(it))
        || others.iter().any(|it| signature.contains(it))
}

fn between<'a>(text: &'a str, open: &'a str, close: &'a str) -> impl Iterator<Item = &'a str> {
    text.split(open).skip(1).filter_map(move |rest| Some(rest.split_once(close)?.0))
}

fn text(html: &str) -> String {
    let html = html.replace("<div", " <div");
    let text: String = html.split('<').map(|it| it.split_once('>').map_or(it, |it| it.1)).collect();
    let text = text.replace("&lt;", "<").replace("&gt;", ">").replace("&#39;", "'");
    text.replace("&quot;", "\"")
        .replace("&amp;", "&")
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ")
}
