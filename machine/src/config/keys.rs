//! A machine's fields by their dotted names. They come from serde, so a new field needs no code here.

use super::{ConfigError, Machine};
use crate::text::{Scale, did_you_mean, is_off, is_on, parse_number};
use serde_json::Value;
use std::sync::LazyLock;

/// A machine has one of these two, so setting either removes the other.
const OPERAND_STORES: [&str; 2] = ["belt", "registers"];

/// A way along the values of a key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Up,
    Down,
}

impl Machine {
    /// Which way lies the machine that costs more to build. A key such as the length of a cache's
    /// lines is a choice and no amount.
    pub fn more_hardware(key: &str) -> Option<Direction> {
        let (part, field) = key.split_once('.').unwrap_or(("", key));
        match (part, field) {
            ("latency", _) | (_, "latency" | "penalty" | "min") => Some(Direction::Down),
            ("slots", _) | ("", "belt" | "registers" | "retire_stations" | "width" | "window") => {
                Some(Direction::Up)
            }
            (
                _,
                "bytes" | "ways" | "entries" | "bandwidth" | "queue" | "return_stack" | "max"
                | "mhz" | "load_queue" | "store_queue" | "misses",
            ) => Some(Direction::Up),
            _ => None,
        }
    }

    /// The dotted name of every field that holds one value.
    pub fn keys() -> Vec<String> {
        leaves(TEMPLATE.clone()).into_iter().map(|(key, _)| key).collect()
    }

    /// Every field that holds a number, by its dotted name.
    pub(super) fn numbers(&self) -> impl Iterator<Item = (String, i64)> {
        leaves(self.fields()).into_iter().filter_map(|(key, value)| Some((key, value.as_i64()?)))
    }

    /// Changes one field. The value `none` or `off` removes an optional part, and no setting
    /// brings it back. The result may be impossible, since a further change may mend it: see
    /// [`Machine::validate`].
    pub fn set(&mut self, key: &str, value: &str) -> Result<(), ConfigError> {
        let (key, value) = (key.trim().to_ascii_lowercase(), value.trim());
        let bad_value =
            |reason| ConfigError::BadValue { key: key.clone(), value: value.into(), reason };
        let unknown = || ConfigError::UnknownKey { key: key.clone(), hint: hint(&key) };

        let (mut fields, template) = (self.fields(), &*TEMPLATE);
        if OPERAND_STORES.contains(&key.as_str()) {
            OPERAND_STORES.iter().for_each(|store| fields[store] = Value::Null);
        }
        let (mut field, mut model) = (&mut fields, template);
        let absent = |part: &str| ConfigError::AbsentPart { key: key.clone(), part: part.into() };
        let mut part = "";
        for name in key.split('.') {
            model = model.get(name).ok_or_else(unknown)?;
            if field.is_null() {
                return Err(absent(part));
            }
            (field, part) = (&mut field[name], name);
        }
        *field = match model {
            _ if is_off(value) => Value::Null,
            Value::Object(_) if is_on(value) && field.is_null() => return Err(absent(part)),
            Value::Object(_) if is_on(value) => return Ok(()),
            Value::Object(_) => return Err(unknown()),
            Value::Number(_) => parse_number(value, Scale::Binary)
                .and_then(|number| i64::try_from(number).ok())
                .ok_or_else(|| bad_value("it takes a whole number, such as 16, 4K or 1e6".into()))?
                .into(),
            _ => value.into(),
        };
        *self = serde_json::from_value(fields).map_err(|error| bad_value(error.to_string()))?;
        if key == "window" {
            self.follow_window();
        }
        Ok(())
    }

    fn fields(&self) -> Value {
        let mut fields = serde_json::to_value(self).expect("a machine is plain data");
        fields.as_object_mut().expect("a machine is a struct").shift_remove("version");
        fields
    }
}

/// A machine that has every field that can be set.
static TEMPLATE: LazyLock<Value> = LazyLock::new(|| {
    let machine = Machine::preset("ooo").expect("ooo is a preset");
    Machine { belt: machine.registers, ..machine }.fields()
});

/// The fields of a machine or a part that hold one value, with their dotted names.
fn leaves(part: Value) -> Vec<(String, Value)> {
    let Value::Object(fields) = part else { return Vec::new() };
    let mut found = Vec::new();
    for (name, field) in fields {
        if field.is_object() {
            found.extend(
                leaves(field).into_iter().map(|(key, leaf)| ([&name, ".", &key].concat(), leaf)),
            );
        } else {
            found.push((name, field));
        }
    }
    found
}

/// Suggests the keys that hold this one, as `slots.exu` holds `exu`, or else a similar key.
fn hint(key: &str) -> String {
    let keys = Machine::keys();
    let holds = |known: &&String| format!(".{known}.").contains(&format!(".{key}."));
    let holders: Vec<_> = keys.iter().filter(holds).map(|known| format!("`{known}`")).collect();
    if holders.is_empty() {
        did_you_mean(key, &keys)
    } else {
        format!("; did you mean {}?", holders.join(" or "))
    }
}
