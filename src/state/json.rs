//! Reads JSON with as little code as serde allows, since decoders are the largest thing in the app's first part.
//!
//! serde compiles a type's decoder once for each deserializer and error type that it meets, and each time with
//! every error message. Here all types meet the one deserializer that serde itself uses for tagged enums, as frames
//! do anyway, and an error says nothing.

use std::fmt;

use serde::{
    Deserialize, Deserializer,
    de::{
        self, DeserializeOwned, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
};
use serde_json::{Value, json};

/// `None` if the text is no JSON, or does not fit the type.
pub fn decode<T: DeserializeOwned>(text: &str) -> Option<T> {
    #[derive(Deserialize)]
    #[serde(tag = "tag")]
    enum Tagged<T> {
        Only { value: T },
    }

    let Tagged::Only { value } = Tagged::deserialize(tagged(text)?).ok()?;
    Some(value)
}

fn tagged(text: &str) -> Option<Json> {
    let mut wrapper = json!({"tag": "Only"});
    wrapper["value"] = serde_json::from_str(text).ok()?;
    Some(Json(wrapper))
}

#[derive(Debug)]
struct Misfit;

impl fmt::Display for Misfit {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("the JSON does not fit its type")
    }
}

impl std::error::Error for Misfit {}

impl de::Error for Misfit {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self
    }
}

struct Json(Value);

impl IntoDeserializer<'_, Misfit> for Json {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl<'de> Deserializer<'de> for Json {
    type Error = Misfit;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Misfit> {
        match self.0 {
            Value::Null => visitor.visit_unit(),
            Value::Bool(value) => visitor.visit_bool(value),
            Value::Number(number) => match (number.as_u64(), number.as_i64()) {
                (Some(number), _) => visitor.visit_u64(number),
                (_, Some(number)) => visitor.visit_i64(number),
                _ => visitor.visit_f64(number.as_f64().ok_or(Misfit)?),
            },
            Value::String(text) => visitor.visit_string(text),
            Value::Array(items) => {
                visitor.visit_seq(SeqDeserializer::new(items.into_iter().map(Json)))
            }
            Value::Object(fields) => {
                let fields = fields
                    .into_iter()
                    .map(|(name, value)| (Json(name.into()), Json(value)));
                visitor.visit_map(MapDeserializer::new(fields))
            }
        }
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf option unit unit_struct
        newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ws_types::{InteractivePrompt, terminal::Keystroke};

    #[test]
    fn it_reads_what_serde_json_does() {
        let prompt = r#"{"requestId": "r", "sessionId": "s", "promptType": "new", "title": "é", "deadline": null,
            "toolInput": {"id": 18446744073709551615, "low": -1, "share": 0.5, "all": [true, null]}}"#;
        assert_eq!(
            decode(prompt),
            serde_json::from_str::<InteractivePrompt>(prompt).ok()
        );
        assert!(decode::<InteractivePrompt>(prompt).is_some());
        let keys = vec![Keystroke::Enter, Keystroke::Char('a')];
        assert_eq!(decode(r#"["enter", {"char": "a"}]"#), Some(keys));
        assert_eq!(decode("null"), Some(()));
        assert_eq!(decode::<u32>("\"1\""), None);
        assert_eq!(decode::<u32>("1, 2"), None);
    }
}
