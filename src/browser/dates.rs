//! Dates and times, as this device writes them.

use std::cell::RefCell;

use js_sys::{Array, Date, Function, Intl::DateTimeFormat};
use wasm_bindgen::JsValue;

use super::object;
use crate::ws_types::Millis;

/// Making a format costs far more than using it, and every reply in a chat has a time.
#[derive(Clone)]
struct Formats {
    /// A format keeps the time zone that it was made in, and a phone travels.
    zone_offset: f64,
    date_and_time: Function,
    time: Function,
}

thread_local! {
    static FORMATS: RefCell<Option<Formats>> = const { RefCell::new(None) };
}

fn formats() -> Formats {
    let zone_offset = Date::new_0().get_timezone_offset();
    FORMATS.with_borrow_mut(|kept| {
        kept.take_if(|formats| formats.zone_offset != zone_offset);
        let make = || Formats {
            zone_offset,
            date_and_time: formatter(&[
                ("dateStyle", "medium".into()),
                ("timeStyle", "short".into()),
            ]),
            time: formatter(&[("timeStyle", "short".into())]),
        };
        kept.get_or_insert_with(make).clone()
    })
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
    written(&formats().date_and_time, time)
}

/// The time of day, with the date too unless that is today's.
pub fn time_or_date(time: Millis) -> String {
    let then = Date::new(&(time as f64).into());
    if then.to_date_string() != Date::new_0().to_date_string() {
        return date(time);
    }
    written(&formats().time, time)
}
