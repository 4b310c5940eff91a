//! One loopback server that stands in for every vendor's API. [`script`] says what it replies.

mod anthropic;
mod completions;
mod google;
mod openai;
pub mod script;

use std::{convert::Infallible, sync::Arc, time::Duration};

use axum::{
    Json, Router,
    extract::DefaultBodyLimit,
    response::{IntoResponse, Response, Sse, sse::Event},
    routing::{get, post},
};
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::net::TcpListener;

/// One request, reduced to what all the APIs have.
#[derive(Clone, Debug, Default)]
pub struct Heard {
    /// Every message of the user's, oldest first.
    pub messages: Vec<String>,
    /// What tools have returned since the last of them.
    pub results: Vec<String>,
    /// How often the model has replied since then.
    pub step: usize,
    pub images: usize,
    /// The model that was asked.
    pub model: String,
}

impl Heard {
    fn of_model(model: &Value) -> Self {
        Self {
            model: model.as_str().unwrap_or_default().into(),
            ..Self::default()
        }
    }

    pub fn message(&self) -> &str {
        self.messages.last().map_or("", String::as_str)
    }

    fn said(&mut self, text: &str) {
        self.messages.push(text.to_owned());
        (self.results, self.step) = (Vec::new(), 0);
    }
}

#[derive(Clone)]
pub struct Model {
    pub url: String,
    heard: Arc<Mutex<Vec<Heard>>>,
}

impl Model {
    /// Serves on this listener.
    pub fn start(listener: std::net::TcpListener) -> Self {
        listener.set_nonblocking(true).unwrap();
        let listener = TcpListener::from_std(listener).unwrap();
        let model = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            heard: Arc::default(),
        };
        let routes = Router::new()
            .route("/v1/messages", post(anthropic::reply))
            .route(
                "/v1/messages/count_tokens",
                post(async || Json(json!({"input_tokens": 10}))),
            )
            .route("/v1/chat/completions", post(completions::reply))
            .route("/v1/responses", post(openai::reply))
            .route("/v1beta/models/{call}", post(google::reply))
            .route("/", get(async || "A page."))
            .layer(DefaultBodyLimit::disable())
            .with_state(model.clone());
        tokio::spawn(axum::serve(listener, routes).into_future());
        model
    }

    /// Takes the requests that fit out of the record, which a long run would fill.
    pub fn take_heard(&self, fits: impl Fn(&Heard) -> bool) -> Vec<Heard> {
        self.heard.lock().extract_if(.., |it| fits(it)).collect()
    }

    /// Every request so far.
    pub fn heard(&self) -> Vec<Heard> {
        self.heard.lock().clone()
    }

    /// Waits for a request that fits, and gives the newest.
    pub async fn hears(&self, what: &str, fits: impl Fn(&Heard) -> bool) -> Heard {
        crate::eventually(&format!("the model hears {what}"), async || {
            self.heard().into_iter().rfind(&fits)
        })
        .await
    }

    /// Waits for a tool's result that holds this text.
    pub async fn hears_result(&self, text: &str) -> Heard {
        self.hears(text, |heard| {
            heard.results.iter().any(|result| result.contains(text))
        })
        .await
    }

    /// Waits for a message that holds this text.
    pub async fn hears_message(&self, text: &str) -> Heard {
        self.hears(text, |heard| heard.message().contains(text))
            .await
    }

    fn hear(&self, heard: Heard) -> script::Reply {
        let reply = script::reply(&heard);
        self.heard.lock().push(heard);
        reply
    }
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn new_id(prefix: &str) -> String {
    format!("{prefix}_{:020x}", rand::random::<u64>())
}

/// Server-sent events, each named by its `type` if it has one.
fn events(all: Vec<Value>, pause: Duration) -> Response {
    let paced = stream::iter(all).then(move |data| async move {
        tokio::time::sleep(pause).await;
        let event = data["type"]
            .as_str()
            .map_or_else(Event::default, |name| Event::default().event(name));
        Ok::<_, Infallible>(event.data(data.to_string()))
    });
    Sse::new(paced).into_response()
}
