//! What Go's YAML 1.1 reader, which RKE2 and Helm use, makes of a value without quotes.

use serde_json::{Number, Value as Json};

use super::tree::{Style, Value, YamlNode};

impl YamlNode {
    /// The data that Helm or the deploy controller gets: `0440` is 288, and `y` is true.
    pub fn as_go_reads(&self) -> Json {
        match &self.value {
            Value::Scalar(..) if self.is_null() => Json::Null,
            Value::Scalar(text, Style::Plain) => resolve(text),
            Value::Scalar(text, _) => (**text).into(),
            Value::List(items) => items.iter().map(YamlNode::as_go_reads).collect(),
            Value::Map(map) => map.iter().map(|(key, node)| (key.clone(), node.as_go_reads())).collect(),
        }
    }

    /// The text of each flag that RKE2 makes of a value in its config.
    pub fn go_texts(&self) -> Vec<String> {
        self.items().iter().map(|item| go_text(&item.as_go_reads()).trim().to_owned()).collect()
    }
}

/// A scalar as Go prints it. Anything else is empty.
pub fn go_text(value: &Json) -> String {
    match value {
        Json::String(text) => text.clone(),
        Json::Bool(flag) => flag.to_string(),
        Json::Number(number) => match number.as_f64() {
            Some(float) if number.is_f64() => float_text(float),
            _ => number.to_string(),
        },
        _ => String::new(),
    }
}

fn float_text(float: f64) -> String {
    let scientific = format!("{float:e}");
    match scientific.split_once('e').and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) if !(-4..6).contains(&power) => format!("{digits}e{power:+03}"),
        _ => float.to_string(),
    }
}

fn resolve(text: &str) -> Json {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => false.into(),
        _ if text.starts_with('_') => text.into(),
        _ => number(&text.replace('_', "")).map_or_else(|| text.into(), Json::Number),
    }
}

fn number(text: &str) -> Option<Number> {
    let lower = text.to_ascii_lowercase();
    let unsigned = lower.strip_prefix(['+', '-']).unwrap_or(&lower);
    let prefixes = [("0x", 16), ("0b", 2), ("0o", 8), ("0", 8), ("", 10)];
    let (digits, radix) =
        prefixes.iter().find_map(|(prefix, radix)| Some((unsigned.strip_prefix(prefix)?, *radix)))?;
    let sign = if lower.starts_with('-') { "-" } else { "+" };
    let digits = if unsigned == "0" { unsigned } else { digits };
    let whole = i128::from_str_radix(&format!("{sign}{digits}"), radix).ok().and_then(Number::from_i128);
    // Rust also reads `inf` and `nan`, which are not finite and so stay text.
    whole.or_else(|| Number::from_f64(lower.parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_plain_scalar_becomes_what_rke2_receives() {
        let cases = "0644=420 644=644 0=0 089=89 0x1F=31 1_000=1000 1e3=1000 1.30=1.3 -5=-5 y=true Off=false \
                     yEs=yEs 12:30=12:30 12e45=1.2e+46 1.2.3=1.2.3 inf=inf _1=_1 0x=0x 1e999=1e999 \
                     123456789012345678901234567890=1.2345678901234568e+29";
        for (typed, received) in cases.split_whitespace().filter_map(|case| case.split_once('=')) {
            assert_eq!(go_text(&resolve(typed)), received, "{typed}");
        }
    }
}
