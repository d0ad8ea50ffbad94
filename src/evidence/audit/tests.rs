use proptest::prelude::*;

use super::*;

fn family(counts: &[(u32, u64, u64)]) -> Family {
    let rungs = counts.iter().map(|&(size, base, head)| Rung { size, base, head }).collect();
    Family::of("f(n)".into(), "m:f".into(), rungs, Thresholds::default()).unwrap()
}

fn probed(valid: u32, classes: &[Class], families: Vec<Family>) -> Probed {
    let finding = |class: &Class| Finding {
        class: *class,
        severity: class.severity().unwrap(),
        target: "m:f".into(),
        witness: "f(1)".into(),
        base: "1".into(),
        head: "2".into(),
        count: 1,
        test: String::new(),
        family: None,
        explanation: None,
    };
    let target = Target {
        name: "m:f".into(),
        verdict: Verdict::Pass,
        inputs: valid,
        valid,
        speed: None,
        doubts: Vec::new(),
    };
    Probed {
        target,
        findings: classes.iter().map(finding).collect(),
        families,
        is_speed_on_own_calls: true,
        needs_cost: true,
    }
}

#[test]
fn the_verdict_follows_the_table() {
    use {Class::*, Verdict::*};
    for (valid, classes, head, expected) in [
        (100, &[][..], Some(12_499), Pass),
        (100, &[], Some(12_500), Review),
        (100, &[], Some(19_999), Review),
        (100, &[], Some(20_000), Block),
        (100, &[], None, Review),
        (9, &[], Some(10_000), Review),
        (0, &[], Some(10_000), Review),
        (0, &[Removed], None, Block),
        (100, &[Message, Repr, ExceptionNarrowed], Some(10_000), Review),
        (100, &[Message, Result], Some(10_000), Block),
        (100, &[ExceptionType], Some(10_000), Block),
        (100, &[Equality], Some(10_000), Block),
        (1, &[Pickle], Some(10_000), Block),
    ] {
        let families = head.map(|head| family(&[(8, 10_000, head)])).into_iter().collect();
        assert_eq!(
            judge(vec![probed(valid, classes, families)], &[]).verdict,
            expected,
            "{valid} {classes:?} {head:?}"
        );
    }
    assert_eq!(judge(Vec::new(), &[]).verdict, Review);
    let doubted = judge(vec![probed(100, &[], vec![family(&[(8, 5, 5)])])], &["Unseen.".into()]);
    assert_eq!((doubted.verdict, doubted.reason.as_str()), (Review, "Cost was not measured. Unseen."));
    assert_eq!(
        (doubted.targets[0].verdict, &doubted.targets[0].doubts[..]),
        (Review, &["Unseen.".to_owned()][..])
    );
    assert_eq!(judge(vec![Probed { needs_cost: false, ..probed(100, &[], Vec::new()) }], &[]).verdict, Pass);
}

#[test]
fn the_reason_starts_with_whether_head_is_faster() {
    let at = |head: u64, repeated_ratio, is_speed_on_own_calls| {
        let mut one = Probed { is_speed_on_own_calls, ..probed(100, &[], Vec::new()) };
        one.target.speed =
            Some(Speed { inputs: 3, base: 1000, head, ratio: head as f64 / 1000.0, repeated_ratio });
        one
    };
    for (targets, start) in [
        (vec![at(500, 0.5, true)], "Head is faster: a 2.00× speed-up on the project's own calls. Both"),
        (
            vec![at(990, 1.0, false)],
            "Head is no faster on made-up calls: it takes 0.99× the instructions. Both",
        ),
        (
            vec![at(1100, 0.1, true)],
            "Head is no faster on the project's own calls, unless an input comes again: it",
        ),
        (
            vec![at(1100, 1.1, true), at(1000, 1.0, true)],
            "Head is no faster on the project's own calls. Both",
        ),
        (
            vec![at(1100, 1.1, true), at(250, 0.3, true)],
            "Head is faster on the project's own calls: a 4.00× speed-up for `m:f`. It is no faster for `m:f`.",
        ),
    ] {
        let reason = judge(targets, &[]).reason;
        assert!(reason.starts_with(start), "{reason}");
    }
}

#[test]
fn where_factors_say_little_only_steeper_growth_counts() {
    let severity = |counts| family(counts).by_growth_alone().severity;
    assert_eq!(severity(&[(64, 7000, 70_000), (512, 55_000, 550_000)]), Verdict::Pass);
    assert_eq!(severity(&[(64, 900, 7000), (512, 1000, 55_000)]), Verdict::Pass);
    assert_eq!(severity(&[(64, 7000, 30_000), (512, 55_000, 1_800_000)]), Verdict::Block);
}

#[test]
fn a_family_goes_by_its_worst_size_but_not_by_one_more_function_call() {
    let helper = family(&[(8, 500, 1400), (64, 5000, 5900)]);
    assert_eq!((helper.size, helper.severity), (64, Verdict::Pass));
    let set_up = family(&[(8, 2000, 9000), (64, 20_000, 15_000)]);
    assert_eq!((set_up.size, set_up.ratio, set_up.severity), (8, 4.5, Verdict::Block));
    let steep = family(&[(8, 900, 900), (64, 7000, 30_000), (512, 55_000, 1_800_000)]);
    assert_eq!(steep.steepening().as_deref(), Some("linear turns quadratic"));
    assert_eq!(set_up.steepening(), None);
}

proptest! {
    #![proptest_config(crate::text::seeded(200))]

    #[test]
    fn equal_counts_pass_and_more_instructions_never_help(
        counts in prop::collection::vec((1..10_000_u32, any::<u64>(), any::<u64>()), 1..6),
        extra in 0..1_000_000_u64,
    ) {
        let with = |head: &dyn Fn(u64, u64) -> u64| {
            family(&counts.iter().map(|&(size, base, other)| (size, base, head(base, other))).collect::<Vec<_>>())
        };
        prop_assert_eq!(with(&|base, _| base).severity, Verdict::Pass);
        prop_assert!(with(&|_, head| head.saturating_add(extra)).severity >= with(&|_, head| head).severity);
    }
}
