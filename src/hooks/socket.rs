//! The tab's one socket, which reconnects for ever.
//!
//! A socket that died while the device slept still looks open, so silence is what counts: after a quiet spell,
//! and at once on waking, the server is pinged, and a socket that does not answer is replaced.

use leptos::prelude::*;
use wasm_bindgen::{JsCast, JsValue};
use web_sys::WebSocket;

use super::Connection;
use crate::{
    browser::{self, Listener, Timer, api},
    state::{Link, View},
    ws_types::{
        Call, ClientMessage, Impact, SUBPROTOCOL, TOKEN_SUBPROTOCOL_PREFIX,
        access::GetServer,
        signature::{FRAME, signed_frame},
        slim::SLIM_SOCKET_PATH,
    },
};

const QUIET_MS: u32 = 20_000;
/// How long `HELLO` or `PONG` may take.
const REPLY_TIMEOUT_MS: u32 = 20_000;
/// The same on waking. A needless reconnection costs little, as transcripts resume where they were.
const WAKING_TIMEOUT_MS: u32 = 500;
const FIRST_RETRY_MS: u32 = 250;
const LONGEST_RETRY_MS: u32 = 5_000;

/// Connects with this token, and stays connected for as long as the caller is mounted.
pub fn keep_connected(connection: Connection, token: String) {
    let state = StoredValue::new_local(State {
        token,
        open: None,
        timer: None,
        retry_ms: FIRST_RETRY_MS,
    });
    let socket = Socket { connection, state };
    connection.set_transport(move |frame| {
        // A frame that cannot be sent is not lost: the reducer sends it again after the next `HELLO`.
        if let Some(open) = &state.read_value().open {
            send(open.socket.clone(), frame);
        }
    });
    // A device gains its key on a visit, even if it changes nothing.
    browser::spawn_unwatched(async { api::sign(FRAME, &"".into()).await });
    browser::listen(&document(), "visibilitychange", move |_| socket.wake());
    for event in ["online", "pageshow", "focus"] {
        browser::listen(&window(), event, move |_| socket.wake());
    }
    if socket.take_over().is_none() {
        socket.connect();
    }
}

fn send(socket: WebSocket, message: &ClientMessage) {
    let frame = serde_json::to_string(message).unwrap_or_default();
    if message.impact() == Impact::Reads {
        let _ = socket.send_with_str(&frame);
        return;
    }
    browser::spawn(async move {
        let _ = match api::sign(FRAME, &frame.as_str().into()).await {
            Ok(signature) if signature.is_empty() => socket.send_with_str(&frame),
            Ok(signature) => socket.send_with_str(&signed_frame(&frame, &signature)),
            Err(_) => socket.close(),
        };
    });
}

#[derive(Clone, Copy)]
struct Socket {
    connection: Connection,
    state: StoredValue<State, LocalStorage>,
}

struct State {
    token: String,
    open: Option<Open>,
    /// What to do if nothing is heard first.
    timer: Option<Timer>,
    retry_ms: u32,
}

struct Open {
    socket: WebSocket,
    started: u64,
    _listeners: [Listener; 2],
}

impl Drop for Open {
    fn drop(&mut self) {
        let _ = self.socket.close();
    }
}

impl Socket {
    fn connect(self) {
        self.close();
        let token = format!(
            "{TOKEN_SUBPROTOCOL_PREFIX}{}",
            self.state.read_value().token
        );
        let protocols = js_sys::Array::of2(&SUBPROTOCOL.into(), &JsValue::from(token));
        // Trunk's proxy drops the subprotocol, without which a browser refuses the socket.
        let address = if cfg!(feature = "trunk") {
            format!("ws://127.0.0.1:7373/{SLIM_SOCKET_PATH}")
        } else {
            browser::url(SLIM_SOCKET_PATH).replacen("http", "ws", 1)
        };
        let Ok(socket) = WebSocket::new_with_str_sequence(&address, &protocols) else {
            return self.lost();
        };
        self.follow(socket);
    }

    /// Takes the socket that the bundle's `start.js` opened, if it is still good.
    fn take_over(self) -> Option<()> {
        let early = browser::property(&window(), "earlySocket");
        js_sys::Reflect::delete_property(&window(), &"earlySocket".into()).ok()?;
        let token = browser::property(&early, "token").as_string()?;
        let socket: WebSocket = browser::property(&early, "socket").unchecked_into();
        socket.set_onmessage(None);
        if token != self.state.read_value().token || socket.ready_state() > WebSocket::OPEN {
            let _ = socket.close();
            return None;
        }
        self.follow(socket);
        browser::property(&early, "frames")
            .unchecked_into::<js_sys::Array>()
            .iter()
            .for_each(|it| self.heard(&it));
        // `HELLO` has waited here, so the time in it is old.
        self.ping(REPLY_TIMEOUT_MS);
        Some(())
    }

    fn follow(self, socket: WebSocket) {
        let listeners = [
            Listener::new(
                &socket,
                "message",
                Box::new(move |event| self.heard(&browser::property(&event, "data"))),
            ),
            Listener::new(&socket, "close", Box::new(move |_| self.lost())),
        ];
        self.state.write_value().open = Some(Open {
            socket,
            started: browser::now(),
            _listeners: listeners,
        });
        self.unless_heard(REPLY_TIMEOUT_MS, Self::lost);
    }

    fn close(self) {
        self.state.write_value().open = None;
        if self.is_online() {
            self.connection.change(View::disconnected);
        }
    }

    fn is_online(self) -> bool {
        self.connection.peek(View::link) == Link::Online
    }

    fn unless_heard(self, millis: u32, then: fn(Self)) {
        self.state.write_value().timer = Some(Timer::after(millis, move || then(self)));
    }

    fn heard(self, data: &JsValue) {
        self.connection
            .receive(&data.as_string().unwrap_or_default());
        self.state.write_value().retry_ms = FIRST_RETRY_MS;
        self.unless_heard(QUIET_MS, |socket| socket.ping(REPLY_TIMEOUT_MS));
    }

    fn ping(self, timeout_ms: u32) {
        self.connection
            .change(|view| view.send_now(ClientMessage::Ping));
        self.unless_heard(timeout_ms, Self::connect);
    }

    fn lost(self) {
        if !self.is_online() {
            // A browser does not say why a socket was refused. A call does, and ends a revoked login.
            browser::spawn(async {
                let _ = api::call_by_name(GetServer::NAME, GetServer::IMPACT, "{}".into()).await;
            });
        }
        self.state.write_value().open = None;
        self.connection.change(View::disconnected);
        let wait = self.state.read_value().retry_ms;
        self.state.write_value().retry_ms = (wait * 2).min(LONGEST_RETRY_MS);
        self.unless_heard(
            wait / 2 + (js_sys::Math::random() * f64::from(wait / 2)) as u32,
            Self::connect,
        );
    }

    fn wake(self) {
        if document().hidden() {
            return;
        }
        // Waking fires several events, and the later ones must not abort the attempt that the first began.
        let started = self
            .state
            .read_value()
            .open
            .as_ref()
            .map_or(0, |open| open.started);
        if self.is_online() {
            self.ping(WAKING_TIMEOUT_MS);
        } else if browser::now().abs_diff(started) > 2_000 {
            self.connect();
        }
    }
}
