//! GitHub's `${{ }}` expressions, as far as they can be known before a job runs. `None` stands for unknown.

use std::iter::Peekable;
use std::vec::IntoIter;

use regex_lite::Captures;
use serde_json::Value;

use crate::text::pattern;

const LONGEST_EXPRESSION: usize = 1000;
const DEEPEST: usize = 20;
const LONGEST_TEXT: usize = 20_000;

/// The contexts by their names. One that is missing is unknown; a key that is missing from one is null.
pub struct Contexts<'a>(pub &'a [(&'a str, &'a Value)]);

pub fn text_of(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == 0 || *value == "")
}

impl Contexts<'_> {
    pub fn fill(&self, text: &str) -> Option<String> {
        let mut length = Some(text.len());
        let filled = pattern!(r"(?s)\$\{\{(.*?)\}\}").replace_all(text, |found: &Captures| {
            let value = length.and_then(|_| self.evaluate(&found[1])).map(|value| text_of(&value));
            length = length
                .zip(value.as_ref())
                .map(|(sum, value)| sum + value.len())
                .filter(|sum| *sum < LONGEST_TEXT);
            value.unwrap_or_default()
        });
        length.map(|_| filled.into_owned())
    }

    /// A value of the workflow: what a lone expression gives, or else the value with its text filled in.
    pub fn resolve(&self, value: &Value) -> Option<Value> {
        let Some(text) = value.as_str() else { return Some(value.clone()) };
        match pattern!(r"^\s*\$\{\{([^}]*)\}\}\s*$").captures(text) {
            Some(found) => self.evaluate(&found[1]),
            None => self.fill(text).map(Value::from),
        }
    }

    pub fn holds(&self, condition: &Value) -> Option<bool> {
        let text = text_of(condition);
        self.evaluate(text.trim().trim_start_matches("${{").trim_end_matches("}}"))
            .map(|value| is_truthy(&value))
    }

    fn evaluate(&self, expression: &str) -> Option<Value> {
        if expression.len() > LONGEST_EXPRESSION {
            return None;
        }
        let tokens = pattern!(r"'(?:[^']|'')*'|\d+\.\d+|[\w-]+|[=!<>]=|&&|\|\||\S").find_iter(expression);
        let tokens = tokens.map(|token| token.as_str()).collect::<Vec<_>>().into_iter().peekable();
        let mut parser = Parser { contexts: self, tokens, depth: 0 };
        parser.either().filter(|_| parser.tokens.next().is_none())
    }
}

struct Parser<'a> {
    contexts: &'a Contexts<'a>,
    tokens: Peekable<IntoIter<&'a str>>,
    depth: usize,
}

impl Parser<'_> {
    fn takes(&mut self, token: &str) -> bool {
        self.tokens.next_if(|next| *next == token).is_some()
    }

    fn either(&mut self) -> Option<Value> {
        self.depth += 1;
        if self.depth > DEEPEST {
            return None;
        }
        let mut value = self.both();
        while self.takes("||") {
            let other = self.both();
            value = value.and_then(|value| if is_truthy(&value) { Some(value) } else { other });
        }
        self.depth -= 1;
        value
    }

    fn both(&mut self) -> Option<Value> {
        let mut value = self.comparison();
        while self.takes("&&") {
            let other = self.comparison();
            value = match value {
                Some(value) if !is_truthy(&value) => Some(value),
                Some(_) => other,
                None => other.filter(|other| !is_truthy(other)),
            };
        }
        value
    }

    fn comparison(&mut self) -> Option<Value> {
        let value = self.negation();
        let Some(sign) = self.tokens.next_if(|next| matches!(*next, "==" | "!=" | "<" | "<=" | ">" | ">="))
        else {
            return value;
        };
        let other = self.negation();
        let (one, other) = (text_of(&value?).to_lowercase(), text_of(&other?).to_lowercase());
        let order = || one.parse::<f64>().ok()?.partial_cmp(&other.parse().ok()?);
        Some(Value::from(match sign {
            "==" => one == other,
            "!=" => one != other,
            "<" => order()?.is_lt(),
            "<=" => order()?.is_le(),
            ">" => order()?.is_gt(),
            _ => order()?.is_ge(),
        }))
    }

    fn negation(&mut self) -> Option<Value> {
        let count = std::iter::from_fn(|| self.takes("!").then_some(())).count();
        let value = self.operand()?;
        Some(if count == 0 { value } else { (is_truthy(&value) == (count % 2 == 0)).into() })
    }

    fn operand(&mut self) -> Option<Value> {
        let token = self.tokens.next()?;
        if token == "(" {
            let value = self.either();
            return self.takes(")").then_some(value)?;
        }
        if let Some(text) = token.strip_prefix('\'').and_then(|rest| rest.strip_suffix('\'')) {
            return Some(text.replace("''", "'").into());
        }
        if let Ok(literal) = serde_json::from_str(token) {
            return Some(literal);
        }
        if self.takes("(") {
            let mut arguments = Vec::new();
            while !self.takes(")") {
                self.tokens.peek().filter(|_| self.depth <= DEEPEST)?;
                arguments.push(self.either());
                self.takes(",");
            }
            return call(&token.to_lowercase(), &arguments.into_iter().collect::<Option<Vec<_>>>()?);
        }
        let mut value = self.contexts.0.iter().find(|(name, _)| *name == token).map(|(_, value)| *value);
        // Of these contexts only a part is known.
        let missing = (!matches!(token, "github" | "job" | "runner")).then_some(&Value::Null);
        while let Some(opening) = self.tokens.next_if(|next| matches!(*next, "." | "[")) {
            let key = match opening {
                "." => self.tokens.next().map(str::to_owned),
                _ => self.either().map(|key| text_of(&key)).filter(|_| self.takes("]")),
            };
            value = value.zip(key).and_then(|(value, key)| value.get(key).or(missing));
        }
        value.cloned()
    }
}

fn call(name: &str, arguments: &[Value]) -> Option<Value> {
    let lower = |value: &Value| text_of(value).to_lowercase();
    Some(match (name, arguments) {
        ("always" | "success", []) => true.into(),
        ("failure" | "cancelled", []) => false.into(),
        ("contains", [Value::Array(all), one]) => all.iter().any(|item| lower(item) == lower(one)).into(),
        ("contains", [text, part]) => lower(text).contains(&lower(part)).into(),
        ("startswith", [text, part]) => lower(text).starts_with(&lower(part)).into(),
        ("endswith", [text, part]) => lower(text).ends_with(&lower(part)).into(),
        ("fromjson", [text]) => serde_json::from_str(&text_of(text)).ok()?,
        ("format", [text, values @ ..]) => {
            let mut numbered = values.iter().map(text_of).enumerate();
            let fits =
                |text: &str, value: &str| text.matches('{').count() * value.len() + text.len() < LONGEST_TEXT;
            let put = |text: String, (index, value): (usize, String)| {
                fits(&text, &value).then(|| text.replace(&format!("{{{index}}}"), &value))
            };
            numbered.try_fold(text_of(text), put)?.into()
        }
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn fill(text: &str) -> Option<String> {
        let matrix = json!({ "db": "Postgres", "node": 20, "a": { "b-c": [1] } });
        Contexts(&[("matrix", &matrix), ("github", &json!({ "ref": "x" }))])
            .fill(&format!("${{{{ {text} }}}}"))
    }

    #[test]
    fn evaluates_as_github_does_and_guesses_nothing() {
        for (text, expected) in [
            ("matrix.node", Some("20")),
            ("matrix['a'].b-c", Some("[1]")),
            ("matrix.none || 'it''s'", Some("it's")),
            ("matrix.db == 'postgres' && 'yes' || 'no'", Some("yes")),
            ("matrix.node >= 22 && 'yes' || 'no'", Some("no")),
            ("!(matrix.node != '20') && !cancelled()", Some("true")),
            ("contains(fromJSON('[18, 20]'), matrix.node)", Some("true")),
            ("format('{0}-{1}', matrix.db, 1)", Some("Postgres-1")),
            ("steps.a.outputs.b == 'c' && matrix.none", Some("")),
            ("steps.a.outputs.b || 'c'", None),
            ("github.actor", None),
            ("hashFiles('a')", None),
            ("matrix.node matrix.db", None),
            ("(matrix.node", None),
        ] {
            assert_eq!(fill(text).as_deref(), expected, "{text}");
        }
    }

    proptest! {
        #![proptest_config(crate::text::seeded(512))]

        #[test]
        fn any_text_ends_and_two_negations_keep_its_truth(text in r"(matrix|\.db|[()\[\]!,']|&&|==|format\(| ){0,60}") {
            let truth = |text: String| fill(&format!("({text}) && 'yes' || 'no'"));
            if fill(&text).is_some() && !text.contains(['\'', '(']) {
                prop_assert_eq!(truth(format!("!!({text})")), truth(text));
            }
        }
    }
}
