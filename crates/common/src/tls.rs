//! The cryptography behind TLS.

/// Must run before any TLS client or server is made. Running it again does nothing.
pub fn install_tls_provider() {
    #[expect(
        deprecated,
        reason = "ring has no post-quantum key exchange, but builds with only a C compiler"
    )]
    let _ = rustls::crypto::ring::default_provider().install_default();
}
