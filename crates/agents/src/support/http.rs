//! HTTP to an agent's own server.

/// A client whose requests, and so their credentials, go through no proxy and follow no redirect.
pub fn direct_client() -> reqwest::Result<reqwest::Client> {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
    reqwest::Client::builder()
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .tls_certs_only([])
        .build()
}
