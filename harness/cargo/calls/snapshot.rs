//! Not by `Debug`, which shows a package's private fields, and a hash map in another order each time.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};
use std::error::Error;
use std::fmt::{Display, Write};

use crate::json::{self, CUT};

pub const MOST_VALUES: usize = 400;
const DEEPEST: usize = 6;

/// Takes the name of a struct or a variant, and its fields.
pub type Taker<'t> = &'t mut dyn FnMut(&str, &[(&str, &dyn Show)]);

/// A type of the repository's.
pub trait Own {
    fn parts(&self, take: Taker<'_>);
}

pub trait Show {
    fn show(&self, snapshot: &mut Snapshot) -> String;
}

pub struct Snapshot {
    room: usize,
    depth: usize,
}

type Items<'i, T> = &'i mut dyn ExactSizeIterator<Item = T>;

impl Snapshot {
    pub(crate) fn with_room(room: usize) -> Self {
        Self { room, depth: 0 }
    }

    pub(crate) fn of(&mut self, value: &dyn Show) -> String {
        if self.room == 0 || self.depth > DEEPEST {
            return CUT.to_owned();
        }
        (self.room, self.depth) = (self.room - 1, self.depth + 1);
        let taken = value.show(self);
        self.depth -= 1;
        taken
    }

    fn list(&mut self, items: Items<&dyn Show>) -> String {
        let length = items.len();
        let start = json::list(&items.take(MOST_VALUES).map(|item| self.of(item)).collect::<Vec<_>>());
        if length <= MOST_VALUES {
            return start;
        }
        json::typed("list", &format!(r#"{{"length":{length},"start":{start}}}"#))
    }

    /// In the order of the keys' snapshots, so that the room runs out at the same key each time.
    fn map(&mut self, entries: Items<(&dyn Show, &dyn Show)>) -> String {
        let length = entries.len();
        if length > MOST_VALUES {
            return json::typed("map", &format!(r#"{{"length":{length}}}"#));
        }
        let name = |key| Self { room: 20, depth: self.depth }.of(key).trim_matches('"').to_owned();
        let sorted: BTreeMap<_, _> = entries.map(|(key, value)| (name(key), value)).collect();
        // A key that holds an object would bring the object's class into the comparison.
        if sorted.len() < length || sorted.keys().any(|key| key.contains(r#""$":"object""#)) {
            return CUT.to_owned();
        }
        json::map(&sorted.iter().map(|(key, value)| (&**key, self.of(*value))).collect::<Vec<_>>())
    }

    fn own(&mut self, value: &dyn Kind) -> Option<(String, String)> {
        let mut found = None;
        value.own_parts(&mut |name, fields| {
            let fields: Vec<_> = fields.iter().map(|(name, value)| (*name, self.of(*value))).collect();
            found = Some((name.to_owned(), json::map(&fields)));
        });
        found
    }

    fn other(&mut self, value: &dyn Kind) -> String {
        if let Some((name, fields)) = self.own(value) {
            return if name.contains("::") { json::typed(&name, &fields) } else { fields };
        }
        if let Some(items) = value.items(self) {
            return items;
        }
        let path = value.path().split('<').next().unwrap_or_default();
        let class = json::quote(path.rsplit("::").next().unwrap_or_default());
        match (value.message(), value.text()) {
            (Some(message), _) => json::error("error", "Error", &message),
            (_, Some(text)) => {
                format!(r#"{{"$":"object","class":{class},"fields":{{}},"text":{}}}"#, json::text(&text))
            }
            _ => format!(r#"{{"$":"object","class":{class},"fields":{{}}}}"#),
        }
    }

    /// Of an error only the repository's variant counts, as its fields often hold a package's wording.
    fn failure(&mut self, error: &dyn Kind, shown: &dyn Show) -> String {
        let (class, message) = self
            .own(error)
            .unwrap_or_else(|| ("Err".to_owned(), error.message().unwrap_or_else(|| self.of(shown))));
        json::error("error", &class, &message)
    }
}

/// What any type may be asked. Each answer has a trait of its own, since the `impl`s of one may not overlap.
trait Kind: MaybeOwn + MaybeError + MaybeValue + MaybeCollection {
    fn path(&self) -> &'static str;
}

struct Any<'v, T: ?Sized>(&'v T);

impl<T: ?Sized> Kind for Any<'_, T> {
    fn path(&self) -> &'static str {
        std::any::type_name::<T>()
    }
}

macro_rules! maybe {
    ($name:ident for ($($bound:tt)+), fn $method:ident(&$this:ident $(, $parameter:ident: $type:ty)?) -> $result:ty $body:block) => {
        trait $name {
            fn $method(&self $(, $parameter: $type)?) -> $result;
        }
        impl<T: ?Sized> $name for Any<'_, T> {
            default fn $method(&self $(, _: $type)?) -> $result {
                Default::default()
            }
        }
        impl<T: ?Sized + $($bound)+> $name for Any<'_, T> {
            fn $method(&$this $(, $parameter: $type)?) -> $result $body
        }
    };
}

maybe!(MaybeOwn for (Own), fn own_parts(&self, take: Taker<'_>) -> () { self.0.parts(take) });
maybe!(MaybeError for (Error), fn message(&self) -> Option<String> { displayed(self.path(), &self.0) });
// What can be compared and displayed is a value, such as a URL, a date or a JSON node.
maybe!(MaybeValue for (Display + PartialEq), fn text(&self) -> Option<String> { displayed(self.path(), &self.0) });

trait MaybeCollection {
    fn items(&self, snapshot: &mut Snapshot) -> Option<String>;
}

impl<T: ?Sized> MaybeCollection for Any<'_, T> {
    default fn items(&self, _: &mut Snapshot) -> Option<String> {
        None
    }
}

/// A channel can be iterated too, and cannot be compared.
impl<'v, T: PartialEq + Default> MaybeCollection for Any<'v, T>
where
    &'v T: IntoIterator,
{
    fn items(&self, snapshot: &mut Snapshot) -> Option<String> {
        let name = self.path().split('<').next()?;
        if may_run_own_code(name) || name.contains("Hash") {
            return None;
        }
        let items: Vec<_> = self.0.into_iter().take(MOST_VALUES + 1).collect();
        Some(snapshot.list(&mut items.iter().map(|item| item as &dyn Show)))
    }
}

fn may_run_own_code(path: &str) -> bool {
    let is_own = |name| env!("TWINRUN_CRATES").split_whitespace().any(|own| own == name);
    let mut paths = path.split(|sign: char| !sign.is_alphanumeric() && sign != '_' && sign != ':');
    paths.any(|path| path == "dyn" || path.split_once("::").is_some_and(|(first, _)| is_own(first)))
}

fn displayed(path: &str, value: &dyn Display) -> Option<String> {
    if may_run_own_code(path) {
        return None;
    }
    let mut text = String::new();
    write!(text, "{value}").ok().map(|()| text)
}

impl<T: ?Sized> Show for T {
    default fn show(&self, snapshot: &mut Snapshot) -> String {
        snapshot.other(&Any(self))
    }
}

macro_rules! show {
    (@one [$($parameter:tt)*] $type:ty, $value:ident, $snapshot:pat_param, $body:expr) => {
        impl<$($parameter)*> Show for $type {
            default fn show(&self, $snapshot: &mut Snapshot) -> String {
                let $value = self;
                $body
            }
        }
    };
    ($parameters:tt $($type:ty),+ => |$value:ident, $snapshot:pat_param| $body:expr) => {
        $(show!(@one $parameters $type, $value, $snapshot, $body);)+
    };
}

show!([] bool, u8, u16, u32, u64, usize, i8, i16, i32, i64, isize => |value, _| value.to_string());
show!([] u128, i128 => |value, _| json::typed("integer", &json::quote(&value.to_string())));
show!([] f32, f64 => |value, _| match format!("{value:?}") {
    text if value.is_finite() => text,
    text => json::typed("float", &json::quote(&text)),
});
show!([] () => |_value, _| "null".to_owned());
show!([] str, String, char => |value, _| json::text(&value.to_string()));
show!([] std::path::Path, std::path::PathBuf, std::ffi::OsStr, std::ffi::OsString => |value, _| json::text(&value.to_string_lossy()));
show!([] std::time::Duration, std::cmp::Ordering => |value, _| json::quote(&format!("{value:?}")));
show!([] [u8] => |value, _| json::typed("bytes", &json::text(&value.escape_ascii().to_string())));
show!([T: ?Sized] &T, &mut T, Box<T>, std::rc::Rc<T>, std::sync::Arc<T> => |value, snapshot| <T as Show>::show(value, snapshot));
show!([T: ?Sized + ToOwned] Cow<'_, T> => |value, snapshot| <T as Show>::show(value, snapshot));
show!([T: ?Sized] RefCell<T> => |value, snapshot| value.try_borrow().map_or(CUT.to_owned(), |inner| snapshot.of(&&*inner)));
show!([T] Option<T> => |value, snapshot| value.as_ref().map_or("null".to_owned(), |inner| <T as Show>::show(inner, snapshot)));
show!([T, E] Result<T, E> => |value, snapshot| match value {
    Ok(inner) => <T as Show>::show(inner, snapshot),
    Err(error) => snapshot.failure(&Any(error), error),
});
show!([T] [T], VecDeque<T> => |value, snapshot| snapshot.list(&mut value.iter().map(|item| item as &dyn Show)));
show!([T] Vec<T> => |value, snapshot| <[T] as Show>::show(value, snapshot));
show!([T, const N: usize] [T; N] => |value, snapshot| <[T] as Show>::show(value, snapshot));
show!([T] std::ops::Range<T> => |value, snapshot| json::list(&[snapshot.of(&value.start), snapshot.of(&value.end)]));
show!([A, B] (A, B) => |value, snapshot| json::list(&[snapshot.of(&value.0), snapshot.of(&value.1)]));
show!([A, B, C] (A, B, C) => |value, snapshot| json::list(&[&value.0 as &dyn Show, &value.1, &value.2].map(|one| snapshot.of(one))));
show!([A, B, C, D] (A, B, C, D) => |value, snapshot| json::list(&[&value.0 as &dyn Show, &value.1, &value.2, &value.3].map(|one| snapshot.of(one))));
show!([K, V, S] HashMap<K, V, S> => |value, snapshot| snapshot.map(&mut value.iter().map(entry)));
show!([K, V] BTreeMap<K, V> => |value, snapshot| snapshot.map(&mut value.iter().map(entry)));
show!([T, S] HashSet<T, S> => |value, snapshot| json::typed("set", &snapshot.map(&mut value.iter().map(|key| entry((key, &true))))));
show!([T] BTreeSet<T> => |value, snapshot| json::typed("set", &snapshot.map(&mut value.iter().map(|key| entry((key, &true))))));

fn entry<'e, K, V>((key, value): (&'e K, &'e V)) -> (&'e dyn Show, &'e dyn Show) {
    (key, value)
}
