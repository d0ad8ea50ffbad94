use rand::Rng;

/// Rolls a die.
///
/// ```
/// assert!(dice::roll(6) <= 6);
/// ```
pub fn roll(sides: u32) -> u32 {
    rand::thread_rng().gen_range(1..=sides)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_die_with_one_side_shows_one() {
        assert_eq!(super::roll(1), 1);
    }
}
