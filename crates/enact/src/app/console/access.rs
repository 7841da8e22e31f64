//! Who may open the console: a browser on this machine, on the console's own page.

use std::net::SocketAddr;

use axum::extract::ConnectInfo;
use http::header;
use http::request::Parts;
use http::uri::Authority;

use crate::web::browser::{self, is_loopback};

/// A proxy on this machine makes every peer look local.
const SIGNS_OF_A_PROXY: [&str; 4] = ["forwarded", "via", "x-forwarded-for", "x-real-ip"];

/// The error says why not.
pub(super) fn admit(request: &Parts) -> Result<(), &'static str> {
    let peer = request.extensions.get::<ConnectInfo<SocketAddr>>();
    let ConnectInfo(peer) =
        peer.ok_or("The console needs the peer's address. Serve the app with ConnectInfo.")?;
    if !peer.ip().to_canonical().is_loopback()
        || SIGNS_OF_A_PROXY.iter().any(|it| request.headers.contains_key(*it))
    {
        return Err("The console answers only this machine, and through no proxy.");
    }
    let is_local = |host: &&str| host.parse::<Authority>().is_ok_and(|it| is_loopback(it.host()));
    let host = browser::host(request)
        .filter(is_local)
        .ok_or("The console answers only on a loopback host.")?;
    let is_own =
        |origin: &str| origin.split_once("://").is_some_and(|(_, authority)| authority == host);
    let origins_are_own =
        request.headers.get_all(header::ORIGIN).iter().all(|it| it.to_str().is_ok_and(is_own));
    let site = request.headers.get("sec-fetch-site").filter(|_| !request.method.is_safe());
    match origins_are_own && site.is_none_or(|site| site == "same-origin") {
        true => Ok(()),
        false => Err("The console answers no other site's page."),
    }
}
