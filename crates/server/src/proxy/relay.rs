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

use super::{
    Proxy, Target,
    batch::MAX_HELD,
    stored,
    upstream::{Upstream, UpstreamConnection},
};

type Refusal = (StatusCode, String);

const NOT_TO_ITSELF: &str = "The proxy does not forward to Beckon itself.";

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
        let proxy = proxy.clone();
        let caller = caller.clone();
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
    let one_line = reason.replace(char::is_control, " ");
    let phrase: String = one_line.chars().take(200).collect();
    if let Ok(phrase) = hyper::ext::ReasonPhrase::try_from(phrase) {
        response.extensions_mut().insert(phrase);
    }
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
        .filter(|(id, password)| stored::is_login(&proxy.db, id, password))?;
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

/// Where a host is, unless it is Beckon itself.
async fn addresses(proxy: &Proxy, target: &Target) -> Result<Vec<SocketAddr>, Refusal> {
    refuse_public_address(proxy, target)?;
    let Target { host, port } = target;
    let found: Vec<_> = match lookup_host(format!("{host}:{port}")).await {
        Ok(found) => found.collect(),
        Err(error) => {
            let reason = format!("Cannot find {host}: {error}");
            return Err((StatusCode::BAD_GATEWAY, reason));
        }
    };
    if found.iter().any(|address| proxy.ports.includes(*address)) {
        return Err((StatusCode::FORBIDDEN, NOT_TO_ITSELF.into()));
    }
    Ok(found)
}

fn refuse_public_address(proxy: &Proxy, target: &Target) -> Result<(), Refusal> {
    let public = proxy.address.url();
    let is_same_host = public.host_str() == Some(&target.host);
    if is_same_host && public.port_or_known_default() == Some(target.port) {
        return Err((StatusCode::FORBIDDEN, NOT_TO_ITSELF.into()));
    }
    Ok(())
}

async fn relay(
    proxy: &Proxy,
    caller: &TcpStream,
    request: Request<Incoming>,
) -> Result<Response<Body>, Refusal> {
    let Some(session) = session_of(proxy, &request) else {
        let reason = "This proxy needs a running session's credentials.";
        return Err((StatusCode::PROXY_AUTHENTICATION_REQUIRED, reason.into()));
    };
    let Some(target) = target_of(&request) else {
        let reason = "This is not an http:// or CONNECT request.";
        return Err((StatusCode::BAD_REQUEST, reason.into()));
    };
    // Looking up any other name would tell its name servers something before the user has agreed.
    let is_name = matches!(url::Host::parse(&target.host), Ok(url::Host::Domain(_)));
    if target.host == "localhost" || !is_name {
        addresses(proxy, &target).await?;
    }
    let is_tunnel = request.method() == Method::CONNECT;
    hold(proxy, caller, &session, &target, &request).await?;
    let connection = connect(proxy, &session, &target, is_tunnel).await?;
    let forwarded = forward(request, connection).await;
    forwarded.map_err(|error| unreachable_host(&target, error))
}

/// Waits until a rule or a person allows the request.
async fn hold(
    proxy: &Proxy,
    caller: &TcpStream,
    session: &Session,
    target: &Target,
    request: &Request<Incoming>,
) -> Result<(), Refusal> {
    let mut summary = format!("{}:{}", target.host, target.port);
    let mut line = "A tunnel, whose requests are not visible".to_owned();
    if request.method() != Method::CONNECT {
        line = format!("{} {}", request.method(), path_of(request));
        summary = format!("{summary} {line}");
    }
    let decided = async {
        match proxy.ruled.decide(proxy, session, target, &line).await {
            Some(passage) => Some(passage),
            None => proxy.batches.hold(proxy, session, target, line).await,
        }
    };
    let passage = tokio::select! {
        biased;
        () = hung_up(caller) => return Err((StatusCode::FORBIDDEN, "The caller has gone.".into())),
        passage = decided => passage,
    };
    let refusal = match passage {
        Some(Ok(())) => return Ok(()),
        Some(Err(reason)) => (StatusCode::FORBIDDEN, reason),
        None => {
            let reason = format!("{MAX_HELD} requests are already held.");
            (StatusCode::TOO_MANY_REQUESTS, reason)
        }
    };
    proxy.note_denial(&session.session_id, summary);
    Err(refusal)
}

fn path_of(request: &Request<Incoming>) -> &str {
    request.uri().path_and_query().map_or("/", |it| it.as_str())
}

fn unreachable_host(target: &Target, error: anyhow::Error) -> Refusal {
    let reason = format!("Cannot reach {}: {error:#}", target.host);
    (StatusCode::BAD_GATEWAY, reason)
}

/// Connects as the session would have: through its own proxy, if it has one for this host.
async fn connect(
    proxy: &Proxy,
    session: &Session,
    target: &Target,
    is_tunnel: bool,
) -> Result<UpstreamConnection, Refusal> {
    let env = proxy.env_of(&session.session_id);
    let mut upstream = Upstream::choose(&env, target, is_tunnel);
    // A run started by a held session's command has this very proxy, and goes where that one does.
    if let Some(outer) = upstream
        .as_ref()
        .and_then(|it| it.held_session(&proxy.ports))
    {
        upstream = Upstream::choose(&proxy.env_of(&outer), target, is_tunnel);
    }
    let Some(upstream) = upstream else {
        let stream = TcpStream::connect(&addresses(proxy, target).await?[..]).await;
        let stream = stream.map_err(|error| unreachable_host(target, error.into()))?;
        return Ok(UpstreamConnection::Host(stream));
    };
    // Behind a proxy, most names cannot be looked up here.
    refuse_public_address(proxy, target)?;
    if proxy.ports.has(target.port)
        && let Err(refusal @ (StatusCode::FORBIDDEN, _)) = addresses(proxy, target).await
    {
        return Err(refusal);
    }
    let through = upstream.target();
    addresses(proxy, &through).await?;
    let connected = upstream.connect(target, is_tunnel).await;
    connected.map_err(|error| {
        let context = format!("the proxy {}:{}", through.host, through.port);
        unreachable_host(target, error.context(context))
    })
}

async fn forward(
    mut request: Request<Incoming>,
    connection: UpstreamConnection,
) -> anyhow::Result<Response<Body>> {
    for name in ["proxy-authorization", "proxy-connection"] {
        request.headers_mut().remove(name);
    }
    let near = upgrade::on(&mut request);
    let mut stream = match connection {
        UpstreamConnection::Host(stream) => {
            *request.uri_mut() = Uri::try_from(path_of(&request))?;
            stream
        }
        UpstreamConnection::Proxy(stream, credentials) => {
            if let Some(credentials) = credentials {
                let headers = request.headers_mut();
                headers.insert(header::PROXY_AUTHORIZATION, credentials);
            }
            stream
        }
    };
    let _ = stream.set_nodelay(true);
    if request.method() == Method::CONNECT {
        tokio::spawn(async move {
            copy_bidirectional(&mut TokioIo::new(near.await?), &mut stream).await?;
            anyhow::Ok(())
        });
        return Ok(Response::new(Body::empty()));
    }
    let (mut sender, connection) = client::conn::http1::Builder::new()
        .preserve_header_case(true)
        .handshake(TokioIo::new(stream))
        .await?;
    tokio::spawn(connection.with_upgrades());
    let mut response = sender.send_request(request).await?;
    if response.status() == StatusCode::SWITCHING_PROTOCOLS {
        let far = upgrade::on(&mut response);
        tokio::spawn(async move {
            let mut near = TokioIo::new(near.await?);
            copy_bidirectional(&mut near, &mut TokioIo::new(far.await?)).await?;
            anyhow::Ok(())
        });
    }
    Ok(response.map(Body::new))
}
