//! A native client of Beckon's server, over its local socket or a URL.
//!
//! [`Client::call`] makes one request, and [`Client::connect`] opens the live [`Socket`].

mod error;
mod key;
mod socket;

use std::{path::Path, sync::Arc, time::Duration};

use beckon_web::ws_types::{
    ApiError, Call, SOCKET_NAME,
    access::{AddKey, GetServer},
    content::UPLOAD_PATH,
    signature,
    slim::SLIM_SOCKET_PATH,
};
use reqwest::{
    ClientBuilder, Method, RequestBuilder, Response, StatusCode, header::CONTENT_TYPE, redirect,
};
use url::Url;

pub use error::{Error, Result};
pub use key::DeviceKey;
use key::Signer;
pub use socket::Socket;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);

/// A new id for an answer or a message. Reuse it on a retry, so that the retry has no second effect.
pub fn new_id<Id: From<String>>() -> Id {
    format!("{:032x}", rand::random::<u128>()).into()
}

/// The way to one server. It connects only when used, and clones share their connections.
#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    /// The app's root, ending in a slash.
    root: Url,
    token: Option<Arc<str>>,
    signer: Option<Arc<Signer>>,
    /// The socket's path or the URL, for messages.
    address: Arc<str>,
}

impl Client {
    /// The server that uses this data folder. Being able to open its socket is the login.
    pub fn local(home: impl AsRef<Path>) -> Self {
        let socket = home.as_ref().join(SOCKET_NAME);
        let address = socket.display().to_string().into();
        let http = builder().tls_certs_only([]).unix_socket(socket).build();
        Self {
            http: http.expect("a client that loads no certificates has nothing to fail on"),
            root: Url::parse("http://localhost/").expect("a valid URL"),
            token: None,
            signer: None,
            address,
        }
    }

    /// The server whose app is at `url`, which may have a sub-path. An empty token is enough to pair.
    pub fn remote(url: &str, token: &str) -> Result<Self> {
        let root = app_root(url)?;
        let builder = if root.scheme() == "https" {
            builder()
        } else {
            builder().tls_certs_only([])
        };
        Ok(Self {
            http: builder.build().map_err(Error::Transport)?,
            address: root.as_str().into(),
            root,
            token: (!token.is_empty()).then(|| token.into()),
            signer: None,
        })
    }

    /// Gives the server this device's key, unless it has it, and signs with it from here on.
    pub async fn with_key(mut self, key: DeviceKey) -> Result<Self> {
        let server = self.call(&GetServer {}).await?;
        // The first release has no signatures, and describes no device.
        if server.device.is_none() {
            return Ok(self);
        }
        let public_key = key.public_key();
        self.call(&AddKey { public_key }).await?;
        self.signer = Some(Arc::new(Signer::new(key, server.now)));
        Ok(self)
    }

    /// The socket's path, or the app's URL.
    pub fn address(&self) -> &str {
        &self.address
    }

    pub async fn call<C: Call>(&self, call: &C) -> Result<C::Reply> {
        self.call_by_name(C::NAME, call).await
    }

    pub async fn call_by_name<R: serde::de::DeserializeOwned>(
        &self,
        name: &str,
        request: &impl serde::Serialize,
    ) -> Result<R> {
        let body = serde_json::to_vec(request).map_err(Error::Malformed)?;
        self.post(&format!("api/{name}"), name, "application/json", body)
            .await
    }

    /// Uploads an image, and gives its id.
    pub async fn upload(&self, image: Vec<u8>) -> Result<String> {
        self.post(
            UPLOAD_PATH,
            signature::UPLOAD,
            "application/octet-stream",
            image,
        )
        .await
    }

    async fn post<R: serde::de::DeserializeOwned>(
        &self,
        path: &str,
        signed_as: &str,
        media_type: &str,
        body: Vec<u8>,
    ) -> Result<R> {
        let mut request = self
            .request(Method::POST, path)
            .header(CONTENT_TYPE, media_type);
        if let Some(signer) = &self.signer {
            request = request.header(signature::HEADER, signer.sign(signed_as, &body));
        }
        let response = self.send(request.body(body)).await?;
        let body = response.bytes().await.map_err(Error::Transport)?;
        serde_json::from_slice(&body).map_err(Error::Malformed)
    }

    /// Opens `/ws`.
    pub async fn connect(&self) -> Result<Socket> {
        Socket::open(self, "ws").await
    }

    /// Opens `/ws` with slim frames, whose large bodies are fetched by calls.
    pub async fn connect_slim(&self) -> Result<Socket> {
        Socket::open(self, SLIM_SOCKET_PATH).await
    }

    /// A request with this client's login, for a path under the app's root. [`Client::send`] sends it.
    pub fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.root));
        match &self.token {
            Some(token) => request.bearer_auth(token),
            None => request,
        }
    }

    /// Sends a request, and turns a refusal into an [`Error`] with the server's message.
    pub async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let response = request
            .send()
            .await
            .map_err(|error| Error::sending(error, &self.address))?;
        let status = response.status();
        if status.is_success() || status == StatusCode::SWITCHING_PROTOCOLS {
            return Ok(response);
        }
        let message = match response.json::<ApiError>().await {
            Ok(error) => error.message,
            Err(_) => format!("{} answered {status}", self.address),
        };
        Err(Error::Refused {
            status: status.as_u16(),
            message,
        })
    }
}

fn builder() -> ClientBuilder {
    beckon_common::install_tls_provider();
    // The token goes to the named server alone: through no proxy, and after no redirect.
    reqwest::Client::builder()
        .http1_only()
        .no_proxy()
        .redirect(redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
}

/// An address as a user gives it, such as a pairing link, reduced to the root that paths are appended to.
fn app_root(url: &str) -> Result<Url> {
    let invalid = |reason: String| Error::InvalidUrl {
        url: url.to_owned(),
        reason,
    };
    let mut root = Url::parse(url).map_err(|error| invalid(error.to_string()))?;
    if !matches!(root.scheme(), "http" | "https") {
        return Err(invalid("it must start with http:// or https://".into()));
    }
    root.set_query(None);
    root.set_fragment(None);
    root.set_path(&format!("{}/", root.path().trim_end_matches('/')));
    Ok(root)
}

#[cfg(test)]
mod tests {
    use beckon_web::ws_types::calls::ListSessions;

    use super::*;

    #[test]
    fn a_root_keeps_its_sub_path_and_loses_its_pairing_code() {
        let root = |url| app_root(url).unwrap().to_string();
        assert_eq!(root("http://localhost:7000"), "http://localhost:7000/");
        assert_eq!(
            root("https://example.com/beckon#pair=secret"),
            "https://example.com/beckon/"
        );
        assert_eq!(
            root("https://example.com/a/b/?x=1"),
            "https://example.com/a/b/"
        );
    }

    #[test]
    fn an_address_needs_a_web_scheme() {
        for url in ["localhost:7000", "ftp://example.com", ""] {
            assert!(
                matches!(app_root(url), Err(Error::InvalidUrl { .. })),
                "{url}"
            );
        }
    }

    #[tokio::test]
    async fn a_missing_socket_and_a_dead_one_both_mean_not_running() {
        let home = tempfile::tempdir().unwrap();
        let client = Client::local(home.path());
        assert!(
            client
                .call(&ListSessions {})
                .await
                .unwrap_err()
                .is_not_running()
        );

        drop(std::os::unix::net::UnixListener::bind(home.path().join(SOCKET_NAME)).unwrap());
        assert!(
            client
                .call(&ListSessions {})
                .await
                .unwrap_err()
                .is_not_running()
        );
    }
}
