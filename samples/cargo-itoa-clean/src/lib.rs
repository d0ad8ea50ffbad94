/// Names a numbered thing.
///
/// ```
/// assert_eq!(labels::label("page", 7), "page-7");
/// ```
pub fn label(kind: &str, number: i64) -> String {
    [kind, itoa::Buffer::new().format(number)].join("-")
}

#[cfg(test)]
mod tests {
    #[test]
    fn keeps_the_sign() {
        assert_eq!(super::label("floor", -2), "floor--2");
    }
}
