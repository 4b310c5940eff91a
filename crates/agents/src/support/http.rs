//! HTTP to an agent's own server.

/// A client whose requests, and so their credentials, go through no proxy and follow no redirect.
pub fn direct_client() -> reqwest::Result<reqwest::Client> {
    beckon_common::install_tls_provider();
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([])
        .build()
}
