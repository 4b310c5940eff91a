//! Reading a request's body within a limit.

use std::time::Duration;

use axum::{
    body::{Body, BodyDataStream, Bytes, HttpBody},
    http::StatusCode,
};
use futures_util::{StreamExt, TryStreamExt, stream};
use tokio::time::timeout;

use crate::{content::Chunks, failure::Failure};

/// A body of which nothing has arrived for this long is given up.
const STALL_TIMEOUT: Duration = Duration::from_secs(60);

/// A body's bytes as they arrive.
pub fn chunks(body: Body, limit: usize) -> Result<Chunks, Failure> {
    if body.size_hint().lower() > limit as u64 {
        return Err(too_large(limit));
    }
    let start = (body.into_data_stream(), 0);
    let chunks = stream::try_unfold(start, move |(mut data, read)| async move {
        let Some(chunk) = next_chunk(&mut data).await? else {
            return Ok(None);
        };
        let read = read + chunk.len();
        if read > limit {
            return Err(too_large(limit));
        }
        Ok(Some((chunk, (data, read))))
    });
    Ok(chunks.boxed())
}

/// A whole body.
pub async fn read(body: Body, limit: usize) -> Result<Vec<u8>, Failure> {
    let mut chunks = chunks(body, limit)?;
    let mut bytes = Vec::new();
    while let Some(chunk) = chunks.try_next().await? {
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

async fn next_chunk(data: &mut BodyDataStream) -> Result<Option<Bytes>, Failure> {
    let chunk = timeout(STALL_TIMEOUT, data.try_next()).await;
    chunk.map_err(|_| too_slow())?.map_err(|error| {
        let message = format!("the request was cut short: {error}");
        Failure::new(StatusCode::BAD_REQUEST, message)
    })
}

/// The refusal of a request that has stalled.
pub fn too_slow() -> Failure {
    let message = "the request took too long to arrive";
    Failure::new(StatusCode::REQUEST_TIMEOUT, message)
}

fn too_large(limit: usize) -> Failure {
    let message = format!("the request is over the limit of {limit} bytes");
    Failure::new(StatusCode::PAYLOAD_TOO_LARGE, message)
}
