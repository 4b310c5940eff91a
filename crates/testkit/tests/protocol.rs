//! The manual's page on the wire protocol agrees with the code.

use beckon_web::ws_types::{ClientMessage, ServerMessage, calls::StartSession};
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;

const PAGE: &str = include_str!("../../../docs/protocol.md");

fn read_and_written<T: Serialize + DeserializeOwned>(example: &str) -> Value {
    serde_json::to_value(serde_json::from_str::<T>(example).expect(example)).unwrap()
}

#[test]
fn each_example_is_what_the_code_reads_and_writes() {
    let examples: Vec<_> = PAGE
        .split("```")
        .skip(1)
        .step_by(2)
        .map(|block| block.split_once('\n').unwrap())
        .collect();
    assert!(!examples.is_empty());
    for (kind, example) in examples {
        let written = match kind {
            "json server" => read_and_written::<ServerMessage>(example),
            "json client" => read_and_written::<ClientMessage>(example),
            "json start" => read_and_written::<StartSession>(example),
            _ => panic!("an example of the unknown kind {kind:?}"),
        };
        assert_eq!(written, serde_json::from_str::<Value>(example).unwrap());
    }
}

#[test]
fn each_call_is_listed() {
    let paths = beckon_server::http::guarded_paths();
    let calls: Vec<_> = paths
        .iter()
        .filter_map(|path| path.strip_prefix("/api/"))
        .collect();
    assert!(!calls.is_empty());
    for call in calls {
        assert!(
            PAGE.contains(&format!("`{call}`")),
            "{call} is not in the manual"
        );
    }
}
