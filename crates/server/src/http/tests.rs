//! The listeners of a real server, on a loopback port of its own.

use std::num::NonZeroU16;

use beckon_web::ws_types::Rights;
use tempfile::TempDir;
use tokio::{
    io::{AsyncBufReadExt, AsyncWriteExt, BufReader},
    net::TcpStream,
};

use crate::{Server, config::Config, logins::LoginOwner, test_server::no_web_app};

const UPGRADE: &str = "Connection: upgrade\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n\
    Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n";

struct Listening {
    address: String,
    token: String,
    _home: TempDir,
}

impl Listening {
    async fn start(max_connections: u16) -> Self {
        let home = tempfile::tempdir().unwrap();
        let mut config = Config::default();
        config.listen = Some("127.0.0.1:0".parse().unwrap());
        config.max_connections = NonZeroU16::new(max_connections).unwrap();
        let server = Server::start(home.path(), config, no_web_app()).await;
        let server = server.unwrap();
        let this = Self {
            address: server.address().replace("http://", ""),
            token: server
                .app
                .logins
                .create("Phone", Rights::Full, LoginOwner::Script)
                .unwrap()
                .token,
            _home: home,
        };
        tokio::spawn(server.run());
        this
    }

    /// Sends a request's head and what there is of its body.
    async fn begin(&self, line: &str, headers: &str, body: &str) -> TcpStream {
        let Self { address, token, .. } = self;
        let request = format!(
            "{line} HTTP/1.1\r\nHost: {address}\r\nAuthorization: Bearer {token}\r\n{headers}\r\n{body}"
        );
        let mut stream = TcpStream::connect(address).await.unwrap();
        stream.write_all(request.as_bytes()).await.unwrap();
        stream
    }
}

async fn status(stream: &mut TcpStream) -> String {
    let mut line = String::new();
    BufReader::new(stream).read_line(&mut line).await.unwrap();
    line.split(' ').nth(1).unwrap_or_default().to_owned()
}

#[tokio::test]
async fn idle_connections_with_no_login_do_not_lock_a_device_out() {
    let server = Listening::start(4).await;
    let mut idle = Vec::new();
    for _ in 0..200 {
        idle.push(TcpStream::connect(&server.address).await.unwrap());
    }
    let mut sockets = Vec::new();
    for _ in 0..4 {
        let mut socket = server.begin("GET /ws?frames=slim", UPGRADE, "").await;
        assert_eq!(status(&mut socket).await, "101");
        sockets.push(socket);
    }
    let mut one_too_many = server.begin("GET /ws", UPGRADE, "").await;
    assert_eq!(status(&mut one_too_many).await, "503");
}

#[tokio::test]
async fn stalled_uploads_hold_up_no_other() {
    let server = Listening::start(20).await;
    let mut stalled = Vec::new();
    for _ in 0..5 {
        let headers = "Content-Length: 1000\r\nExpect: 100-continue\r\n";
        let mut upload = server.begin("POST /api/uploads", headers, "").await;
        assert_eq!(status(&mut upload).await, "100", "it is being read");
        stalled.push(upload);
    }
    let headers = "Content-Length: 6\r\n";
    let mut upload = server.begin("POST /api/uploads", headers, "GIF89a").await;
    assert_eq!(status(&mut upload).await, "200");
}
