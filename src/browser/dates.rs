//! Dates and times, as this device writes them.

use js_sys::{Array, Date, Function, Intl::DateTimeFormat};
use wasm_bindgen::JsValue;

use super::object;
use crate::ws_types::Millis;

// Making a format costs far more than using it, and every reply in a chat has a time.
thread_local! {
    static DATE_AND_TIME: Function =
        formatter(&[("dateStyle", "medium".into()), ("timeStyle", "short".into())]);
    static TIME: Function = formatter(&[("timeStyle", "short".into())]);
}

/// It takes the browser's own locale. `navigator.language` can be one that dates refuse, such as "C".
fn formatter(style: &[(&str, JsValue)]) -> Function {
    DateTimeFormat::new(&Array::new(), &object(style)).format()
}

fn written(formatter: &Function, time: Millis) -> String {
    let text = formatter.call1(&JsValue::UNDEFINED, &(time as f64).into());
    text.ok().and_then(|it| it.as_string()).unwrap_or_default()
}

/// The date and the time of day.
pub fn date(time: Millis) -> String {
    DATE_AND_TIME.with(|formatter| written(formatter, time))
}

/// The time of day, with the date too unless that is today's.
pub fn time_or_date(time: Millis) -> String {
    let then = Date::new(&(time as f64).into());
    if then.to_date_string() != Date::new_0().to_date_string() {
        return date(time);
    }
    TIME.with(|formatter| written(formatter, time))
}
