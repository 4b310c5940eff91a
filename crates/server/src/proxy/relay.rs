//! The proxy's HTTP: reads a request, waits for its verdict, and passes it on unchanged.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use axum::{
    body::Body,
    http::{HeaderValue, Method, Request, Response, StatusCode, Uri, header},
    response::IntoResponse,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use beckon_web::ws_types::{Session, Status};
use hyper::{body::Incoming, client, server, service::service_fn, upgrade};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{Interest, copy_bidirectional},
    net::{TcpListener, TcpStream, lookup_host},
};

use super::{Proxy, Target, batch::MAX_HELD, rules};

type Refusal = (StatusCode, String);

pub async fn serve(proxy: Proxy, listener: TcpListener) {
    loop {
        match listener.accept().await {
            Ok((stream, _)) => drop(tokio::spawn(converse(proxy.clone(), stream))),
            Err(_) => tokio::time::sleep(Duration::from_millis(100)).await,
        }
    }
}

async fn converse(proxy: Proxy, stream: TcpStream) -> anyhow::Result<()> {
    stream.set_nodelay(true)?;
    let stream = stream.into_std()?;
    let caller = Arc::new(TcpStream::from_std(stream.try_clone()?)?);
    let service = service_fn(|request| {
        let (proxy, caller) = (proxy.clone(), caller.clone());
        async move { io::Result::Ok(relay(&proxy, &caller, request).await.unwrap_or_else(refuse)) }
    });
    let mut http = server::conn::http1::Builder::new();
    http.timer(TokioTimer::new())
        .preserve_header_case(true)
        .auto_date_header(false);
    Ok(http
        .serve_connection(TokioIo::new(TcpStream::from_std(stream)?), service)
        .with_upgrades()
        .await?)
}

fn refuse((status, reason): Refusal) -> Response<Body> {
    let mut response = (status, format!("Beckon: {reason}\n")).into_response();
    if status == StatusCode::PROXY_AUTHENTICATION_REQUIRED {
        response.headers_mut().insert(
            header::PROXY_AUTHENTICATE,
            HeaderValue::from_static("Basic realm=\"Beckon\""),
        );
    }
    // A program shows nothing of a refused tunnel but its status line.
    let phrase = hyper::ext::ReasonPhrase::try_from(
        reason
            .replace(|c: char| c.is_control(), " ")
            .chars()
            .take(200)
            .collect::<String>(),
    );
    phrase
        .map(|phrase| response.extensions_mut().insert(phrase))
        .ok();
    response
}

/// Returns when the caller hangs up, even with a body unread, which hyper would not notice.
async fn hung_up(caller: &TcpStream) {
    while caller
        .ready(Interest::READABLE)
        .await
        .is_ok_and(|ready| !ready.is_read_closed())
    {
        let _ = caller.try_io(Interest::READABLE, || {
            Err::<(), _>(io::ErrorKind::WouldBlock.into())
        });
    }
}

fn session_of(proxy: &Proxy, request: &Request<Incoming>) -> Option<Session> {
    let encoded = request
        .headers()
        .get(header::PROXY_AUTHORIZATION)?
        .to_str()
        .ok()?
        .split_once(' ')?
        .1;
    let login = String::from_utf8(STANDARD.decode(encoded).ok()?).ok()?;
    let (id, _) = login
        .split_once(':')
        .filter(|(id, password)| rules::is_login(&proxy.db, id, password))?;
    proxy
        .hub
        .session(&id.into())
        .ok()
        .filter(|session| session.status != Status::Ended)
}

fn target_of(request: &Request<Incoming>) -> Option<Target> {
    let uri = request.uri();
    let port = match request.method() {
        &Method::CONNECT => uri.port_u16()?,
        _ if matches!(uri.scheme_str()?, "http" | "ws") => uri.port_u16().unwrap_or(80),
        _ => return None,
    };
    Some(Target {
        host: url::Host::parse(uri.host()?).ok()?.to_string(),
        port,
    })
}

async fn addresses(
    proxy: &Proxy,
    Target { host, port }: &Target,
) -> Result<Vec<SocketAddr>, Refusal> {
    let found = lookup_host(format!("{host}:{port}")).await;
    let found: Vec<_> = found
        .map_err(|error| {
            (
                StatusCode::BAD_GATEWAY,
                format!("Cannot find {host}: {error}"),
            )
        })?
        .collect();
    let is_public = proxy.public_url.host_str() == Some(host)
        && proxy.public_url.port_or_known_default() == Some(*port);
    match is_public || found.iter().any(|address| proxy.ports.includes(*address)) {
        true => Err((
            StatusCode::FORBIDDEN,
            "The proxy does not forward to Beckon itself.".into(),
        )),
        false => Ok(found),
    }
}

async fn relay(
    proxy: &Proxy,
    caller: &TcpStream,
    mut request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let unknown = || {
        (
            StatusCode::PROXY_AUTHENTICATION_REQUIRED,
            "This proxy needs a running session's credentials.".into(),
        )
    };
    let session = session_of(proxy, &request).ok_or_else(unknown)?;
    let target = target_of(&request).ok_or((
        StatusCode::BAD_REQUEST,
        "This is not an http:// or CONNECT request.".into(),
    ))?;
    let (tunnel, path) = (
        request.method() == Method::CONNECT,
        request
            .uri()
            .path_and_query()
            .map_or("/", |it| it.as_str())
            .to_owned(),
    );
    // Looking up any other name would tell its name servers something before the user has agreed.
    if target.host == "localhost"
        || !matches!(url::Host::parse(&target.host), Ok(url::Host::Domain(_)))
    {
        addresses(proxy, &target).await?;
    }
    if !rules::covers(&proxy.db, &session.cwd, &target) {
        let line = if tunnel {
            "A tunnel, whose requests are not visible".into()
        } else {
            format!("{} {path}", request.method())
        };
        let verdict = tokio::select! {
            biased;
            () = hung_up(caller) => Some(Err("The caller has gone.".into())),
            verdict = proxy.batches.hold(proxy, &session, &target, line) => verdict,
        };
        let verdict = verdict.ok_or((
            StatusCode::TOO_MANY_REQUESTS,
            format!("{MAX_HELD} requests are already held."),
        ))?;
        verdict.map_err(|reason| (StatusCode::FORBIDDEN, reason))?;
    }
    let failed = |error: &dyn std::error::Error| {
        (
            StatusCode::BAD_GATEWAY,
            format!("Cannot reach {}: {error}", target.host),
        )
    };
    let mut host = TcpStream::connect(&addresses(proxy, &target).await?[..])
        .await
        .map_err(|error| failed(&error))?;
    let _ = host.set_nodelay(true);
    let upgraded = upgrade::on(&mut request);
    if tunnel {
        tokio::spawn(async move {
            copy_bidirectional(&mut TokioIo::new(upgraded.await.ok()?), &mut host)
                .await
                .ok()
        });
        return Ok(Response::new(Body::empty()));
    }
    *request.uri_mut() = Uri::try_from(path).map_err(|error| failed(&error))?;
    for name in ["proxy-authorization", "proxy-connection"] {
        request.headers_mut().remove(name);
    }
    let handshake = client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(host));
    let (mut sender, connection) = handshake.await.map_err(|error| failed(&error))?;
    tokio::spawn(connection.with_upgrades());
    let mut response = sender
        .send_request(request)
        .await
        .map_err(|error| failed(&error))?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let far = upgrade::on(&mut response);
        tokio::spawn(async move {
            copy_bidirectional(
                &mut TokioIo::new(upgraded.await.ok()?),
                &mut TokioIo::new(far.await.ok()?),
            )
            .await
            .ok()
        });
    }
    Ok(response.map(Body::new))
}
