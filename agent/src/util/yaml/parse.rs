//! Text to tree, within limits. No error quotes the text, which may hold a password.

use std::collections::HashMap;
use std::sync::Arc;

use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, Span, Tag};

use super::tree::{Map, Place, Style, Value, YamlNode};

pub const MAX_DEPTH: usize = 64;
const MAX_VALUES: usize = 1_000_000;
/// Counts text again each time an alias repeats it.
const MAX_TEXT: usize = 32 << 20;

#[derive(Debug)]
pub struct SyntaxError {
    pub at: Place,
    pub message: String,
}

#[derive(Debug)]
pub struct Duplicate {
    /// The keys and list positions that lead to the repeated key, and that key.
    pub path: String,
    pub at: Place,
    pub first_line: usize,
}

#[derive(Debug, Default)]
pub struct Parsed {
    /// Empty documents are left out.
    pub documents: Vec<YamlNode>,
    pub duplicates: Vec<Duplicate>,
}

pub fn parse(text: &str) -> Result<Parsed, SyntaxError> {
    parse_at(text, Place { file: "".into(), line: 1 })
}

/// The documents of a file whose faults are somebody else's to report.
pub fn to_json_documents(bytes: &[u8]) -> Option<Vec<serde_json::Value>> {
    Some(parse(str::from_utf8(bytes).ok()?).ok()?.documents.iter().map(YamlNode::to_json).collect())
}

/// `start` is where the text's first line stands.
pub fn parse_at(text: &str, start: Place) -> Result<Parsed, SyntaxError> {
    let mut reader = TreeBuilder {
        events: Parser::new_from_str(text.trim_start_matches('\u{feff}')),
        start,
        anchors: HashMap::new(),
        used: Cost::default(),
        path: Vec::new(),
        parsed: Parsed::default(),
    };
    loop {
        match reader.next()? {
            (Event::StreamEnd { .. }, _) => return Ok(reader.parsed),
            (event, at) if event.is_node() => {
                let document = reader.node(event, at)?;
                reader.parsed.documents.extend((!document.is_null()).then_some(document));
            }
            _ => {}
        }
    }
}

#[derive(Clone, Copy, Default)]
struct Cost {
    values: usize,
    text: usize,
}

enum ParseStep {
    Key(Arc<str>),
    Index(usize),
}

struct TreeBuilder<I> {
    events: I,
    start: Place,
    anchors: HashMap<usize, Value>,
    used: Cost,
    path: Vec<ParseStep>,
    parsed: Parsed,
}

fn refuse<T>(at: Place, message: impl Into<String>) -> Result<T, SyntaxError> {
    Err(SyntaxError { at, message: message.into() })
}

impl<'text, I: Iterator<Item = Result<(Event<'text>, Span), ScanError>>> TreeBuilder<I> {
    fn place(&self, line: usize) -> Place {
        Place { file: self.start.file.clone(), line: self.start.line + line.saturating_sub(1) }
    }

    fn next(&mut self) -> Result<(Event<'text>, Place), SyntaxError> {
        match self.events.next() {
            Some(Ok((event, span))) => Ok((event, self.place(span.start.line()))),
            Some(Err(error)) => refuse(
                self.place(error.marker().line()),
                match error.kind() {
                    ErrorKind::UnexpectedCharacter { .. } => "unexpected character".into(),
                    _ => error.info(),
                },
            ),
            None => refuse(self.start.clone(), "unexpected end of the text"),
        }
    }

    fn spend(&mut self, at: &Place, text: usize, depth: usize) -> Result<(), SyntaxError> {
        self.used = Cost { values: self.used.values + 1, text: self.used.text + text };
        let limit = if depth > MAX_DEPTH {
            format!("{MAX_DEPTH} levels of nesting")
        } else if self.used.values > MAX_VALUES {
            format!("{MAX_VALUES} values, with aliases expanded")
        } else if self.used.text > MAX_TEXT {
            format!("{} MiB of text, with aliases expanded", MAX_TEXT >> 20)
        } else {
            return Ok(());
        };
        refuse(at.clone(), format!("over the limit of {limit}"))
    }

    /// Charges for a copy of `value`.
    fn spend_on(&mut self, value: &Value, at: &Place, depth: usize) -> Result<(), SyntaxError> {
        match value {
            Value::Scalar(text, _) => self.spend(at, text.len(), depth),
            Value::List(items) => {
                self.spend(at, 0, depth)?;
                items.iter().try_for_each(|item| self.spend_on(&item.value, at, depth + 1))
            }
            Value::Map(map) => {
                self.spend(at, map.keys().map(String::len).sum(), depth)?;
                map.values().try_for_each(|item| self.spend_on(&item.value, at, depth + 1))
            }
        }
    }

    fn node(&mut self, event: Event<'text>, at: Place) -> Result<YamlNode, SyntaxError> {
        let depth = self.path.len();
        if event.tag().is_some_and(|tag| !tag.is_yaml_core_schema() && !is_binary(tag)) {
            return refuse(at, "a value starts with `!`, which YAML reads as a tag");
        }
        self.spend(&at, event.scalar().map_or(0, |(text, _)| text.len()), depth)?;
        let anchor = event.anchor_id();
        let value = match event {
            Event::Scalar { value, style, tag, .. } => {
                // The parser makes up a `~` where nothing was typed, and we must tell the two apart.
                let text = if style.is_omitted() { "" } else { &value };
                Value::Scalar(text.into(), scalar_style(style, tag.as_deref()))
            }
            Event::SequenceStart { .. } => Value::List(self.list()?),
            Event::MappingStart { .. } => Value::Map(self.map()?),
            Event::Alias { anchor_id, .. } => {
                let Some(value) = self.anchors.get(&anchor_id).cloned() else {
                    return refuse(at, "an alias is inside its own anchor");
                };
                self.spend_on(&value, &at, depth)?;
                value
            }
            _ => return refuse(at, "expected a value"),
        };
        if let Some(id) = anchor {
            self.spend_on(&value, &at, depth)?;
            self.anchors.insert(id, value.clone());
        }
        Ok(YamlNode { at, value })
    }

    fn child(&mut self, step: ParseStep, event: Event<'text>, at: Place) -> Result<YamlNode, SyntaxError> {
        self.path.push(step);
        let node = self.node(event, at);
        self.path.pop();
        node
    }

    fn list(&mut self) -> Result<Vec<YamlNode>, SyntaxError> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd { .. }, _) => return Ok(items),
                (event, at) => items.push(self.child(ParseStep::Index(items.len()), event, at)?),
            }
        }
    }

    fn map(&mut self) -> Result<Map, SyntaxError> {
        let (mut map, mut merged) = (Map::new(), Vec::new());
        loop {
            let key = match self.next()? {
                (Event::MappingEnd { .. }, _) => break,
                (event, at) => self.child(ParseStep::Index(0), event, at)?,
            };
            let Value::Scalar(name, style) = key.value else {
                return refuse(key.at, "a key is a list or a map, as an unfilled `{{ template }}` would be");
            };
            let (event, _) = self.next()?;
            let node = self.child(ParseStep::Key(name.clone()), event, key.at)?;
            if &*name == "<<" && style == Style::Plain {
                merged.push(node);
                continue;
            }
            // The last one counts, as in RKE2 and Helm.
            if let Some(first) = map.get(&*name) {
                // A key with no value may be part of a secret that lacks its quotes.
                let shown = if node.is_null() && first.is_null() { "..." } else { &name };
                let (path, first_line) = (self.path_to(shown), first.at.line);
                self.parsed.duplicates.push(Duplicate { path, at: node.at.clone(), first_line });
            }
            map.insert(name.to_string(), node);
        }
        for source in merged.iter().flat_map(YamlNode::items) {
            let Some(entries) = source.map() else {
                return refuse(source.at.clone(), "`<<` merges only maps");
            };
            for (key, node) in entries {
                map.entry(key.clone()).or_insert_with(|| node.clone());
            }
        }
        Ok(map)
    }

    fn path_to(&self, key: &str) -> String {
        let steps = self.path.iter().map(|step| match step {
            ParseStep::Key(key) => format!(".{key}"),
            ParseStep::Index(index) => format!("[{index}]"),
        });
        let path = format!("{}.{key}", steps.collect::<String>());
        path.strip_prefix('.').unwrap_or(&path).to_owned()
    }
}

fn is_binary(tag: &Tag) -> bool {
    tag.suffix_in_namespace("tag:yaml.org,2002:").is_some_and(|suffix| suffix == "binary")
}

fn scalar_style(style: ScalarStyle, tag: Option<&Tag>) -> Style {
    match style {
        _ if tag.is_some_and(is_binary) => Style::Binary,
        ScalarStyle::Literal { .. } | ScalarStyle::Folded { .. } => Style::Block,
        ScalarStyle::Plain { .. } if !tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str")) => {
            Style::Plain
        }
        _ => Style::Quoted,
    }
}
